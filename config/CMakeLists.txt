add_folder_library(config)
target_link_libraries(config PUBLIC policy program PRIVATE lib::yaml lib::crypto)
