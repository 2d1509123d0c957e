add_folder_library(git sync)
target_link_libraries(git PUBLIC system PRIVATE lib::crypto)
