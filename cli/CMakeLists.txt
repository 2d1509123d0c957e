file(GLOB sources CONFIGURE_DEPENDS *.c audit/*.c demo/*.c mcp/*.c)
add_executable(postern ${sources})
target_link_libraries(postern PRIVATE audit docker gateway proxy sandbox lib::crypto lib::psl unistring)
add_dependencies(postern postern-init postern-proxy)
