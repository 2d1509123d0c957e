add_folder_library(sandbox control files local log ssh supervisor terminal)
target_link_libraries(sandbox PUBLIC approval_client channel git program PRIVATE lib::crypto)
