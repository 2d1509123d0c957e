# Apart, for their fuzz target.
set(mcp_messages ${CMAKE_CURRENT_SOURCE_DIR}/mcp/catalogue.c ${CMAKE_CURRENT_SOURCE_DIR}/mcp/excerpt.c
    ${CMAKE_CURRENT_SOURCE_DIR}/mcp/rpc.c)
add_library(mcp_messages STATIC ${mcp_messages})
target_link_libraries(mcp_messages PUBLIC common unistring)

file(GLOB sources CONFIGURE_DEPENDS *.c audit/*.c demo/*.c mcp/*.c)
list(REMOVE_ITEM sources ${mcp_messages})
add_executable(postern ${sources})
target_link_libraries(postern PRIVATE audit docker gateway mcp_messages proxy sandbox lib::crypto lib::psl)
add_dependencies(postern postern-init postern-proxy)
