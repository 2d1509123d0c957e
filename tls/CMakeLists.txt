add_folder_library(tls)
target_link_libraries(tls PUBLIC policy lib::crypto)
