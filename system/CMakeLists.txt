add_folder_library(system)
target_link_libraries(system PUBLIC base)
