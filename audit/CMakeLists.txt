add_folder_library(audit)
target_link_libraries(audit PUBLIC policy PRIVATE lib::zlib)
