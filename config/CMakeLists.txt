add_folder_library(config)
target_link_libraries(config PUBLIC policy PRIVATE lib::yaml lib::crypto)
