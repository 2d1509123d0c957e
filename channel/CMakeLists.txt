add_folder_library(channel)
target_link_libraries(channel PUBLIC approval_client audit config system)
