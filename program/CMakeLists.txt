add_folder_library(program)
target_link_libraries(program PUBLIC config)
