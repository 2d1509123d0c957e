add_folder_library(config import)
target_link_libraries(config PUBLIC policy PRIVATE lib::yaml lib::crypto)
