file(GLOB commands CONFIGURE_DEPENDS command_*.c)
add_executable(postern
    ${commands} main.c gateway_client.c mirrors.c output.c policy_save.c policy_text.c policy_warnings.c presets.c
    requests.c sandbox_options.c sandboxes.c watch.c
    audit/csv.c audit/hosts.c audit/inquiry.c audit/records.c audit/replay.c audit/suggestion.c
    demo/client.c demo/tour.c demo/world.c)
target_link_libraries(postern PRIVATE audit docker gateway proxy sandbox lib::psl)
add_dependencies(postern postern-init postern-proxy)
