add_folder_library(sandbox files local log supervisor)
target_link_libraries(sandbox PUBLIC approval_client channel program)
