add_folder_library(sandbox control files local log supervisor)
target_link_libraries(sandbox PUBLIC approval_client channel program)
