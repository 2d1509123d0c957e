add_folder_library(proxy confinement control core frontends io log origin process)
target_link_libraries(proxy PUBLIC approval_client channel program PRIVATE lib::crypto lib::seccomp)

add_executable(postern-proxy main.c)
target_link_libraries(postern-proxy PRIVATE proxy)
link_statically_if_possible(postern-proxy)
move_symbols_aside(postern-proxy)
