add_executable(postern
    main.c gateway_client.c output.c policy_save.c requests.c sandbox_options.c sandboxes.c watch.c
    command_approvals.c command_approve.c command_check.c command_demo.c command_deny.c command_doctor.c
    command_down.c command_exec.c command_gateway.c command_gc.c command_grants.c command_ls.c command_proxy.c
    command_revoke.c command_run.c command_token.c command_up.c
    demo/client.c demo/tour.c demo/world.c)
target_link_libraries(postern PRIVATE docker gateway proxy sandbox)
add_dependencies(postern postern-init postern-proxy)
