add_folder_library(sandbox control files local local/cgroups log ssh supervisor terminal)
target_link_libraries(sandbox PUBLIC approval_client channel git program PRIVATE lib::crypto)
