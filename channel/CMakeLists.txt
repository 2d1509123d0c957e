add_folder_library(channel)
target_link_libraries(channel PUBLIC audit config system)
