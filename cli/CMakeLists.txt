add_executable(postern main.c command_check.c command_proxy.c)
target_link_libraries(postern PRIVATE proxy)
add_dependencies(postern postern-proxy)
