# It runs in images that have no libraries, so it is always static, and therefore never sanitized.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(postern-init ${sources} ../system/loopback.c ../system/memory_kills.c ../system/packet.c)
set_target_properties(postern-init PROPERTIES POSTERN_LINK_STATIC ON)
target_link_libraries(postern-init PRIVATE postern_strict lib::seccomp)
target_compile_options(postern-init PRIVATE -fno-sanitize=all)
target_link_options(postern-init PRIVATE -fno-sanitize=all -static-pie)
move_symbols_aside(postern-init)
