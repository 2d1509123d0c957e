add_folder_library(net)
target_link_libraries(net PUBLIC policy lib::uv PRIVATE lib::cares)
