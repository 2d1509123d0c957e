add_executable(postern
    main.c sandbox_options.c sandboxes.c
    command_check.c command_demo.c command_doctor.c command_down.c command_exec.c command_gc.c command_ls.c
    command_proxy.c command_run.c command_up.c
    demo/client.c demo/world.c)
target_link_libraries(postern PRIVATE docker proxy sandbox)
add_dependencies(postern postern-init postern-proxy)
