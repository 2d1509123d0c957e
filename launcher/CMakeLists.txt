add_folder_library(launcher)
target_link_libraries(launcher PUBLIC docker sandbox)
