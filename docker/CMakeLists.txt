add_folder_library(docker)
target_link_libraries(docker PUBLIC sandbox)

add_subdirectory(deerflow)
