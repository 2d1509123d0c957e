file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(cli OBJECT ${sources} ../init/connect.c)
target_link_libraries(cli PUBLIC gateway kubernetes mcp proxy lib::crypto)

add_executable(postern)
target_link_libraries(postern PRIVATE cli)
add_dependencies(postern postern-cni postern-deerflow postern-init postern-proxy)

# For the tarball.
if(POSTERN_STATIC AND NOT POSTERN_SANITIZE AND NOT missing_archives)
    add_executable(postern-static EXCLUDE_FROM_ALL)
    target_link_libraries(postern-static PRIVATE cli)
    target_link_options(postern-static PRIVATE -s)
    link_statically(postern-static)
endif()
