add_folder_library(http)
target_link_libraries(http PUBLIC policy PRIVATE lib::llhttp lib::crypto)
