file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(proxy STATIC ${sources})
target_link_libraries(proxy PUBLIC approval_client PRIVATE lib::crypto lib::seccomp)

add_executable(postern-proxy main.c)
target_link_libraries(postern-proxy PRIVATE proxy)
link_statically_if_possible(postern-proxy)
move_symbols_aside(postern-proxy)
