add_folder_library(mcp)
target_link_libraries(mcp PUBLIC launcher unistring PRIVATE lib::crypto)
