# Apart, for their fuzz target.
set(mcp_messages ${CMAKE_CURRENT_SOURCE_DIR}/mcp/catalogue.c ${CMAKE_CURRENT_SOURCE_DIR}/mcp/excerpt.c
    ${CMAKE_CURRENT_SOURCE_DIR}/mcp/rpc.c)
add_library(mcp_messages STATIC ${mcp_messages})
target_link_libraries(mcp_messages PUBLIC common unistring)

file(GLOB sources CONFIGURE_DEPENDS *.c audit/*.c demo/*.c mcp/*.c)
list(REMOVE_ITEM sources ${mcp_messages})
add_library(cli OBJECT ${sources})
# The archive of libpsl must stand before that of libidn2, which the others bring.
target_link_libraries(cli PUBLIC lib::psl audit docker gateway mcp_messages proxy sandbox lib::crypto)

add_executable(postern)
target_link_libraries(postern PRIVATE cli)
add_dependencies(postern postern-deerflow postern-init postern-proxy)

# For the tarball.
if(POSTERN_STATIC AND NOT POSTERN_SANITIZE AND NOT missing_archives)
    add_executable(postern-static EXCLUDE_FROM_ALL)
    target_link_libraries(postern-static PRIVATE cli)
    target_link_options(postern-static PRIVATE -s)
    link_statically(postern-static)
endif()
