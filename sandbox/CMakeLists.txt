add_subdirectory(init)

add_library(sandbox STATIC
    backend.c child.c control.c environment.c gateway_home.c gateway_link.c guard_watch.c keep.c launcher.c
    log_store.c log_tail.c log_writer.c mounts.c path.c programs.c proof.c reloading.c sidecar_link.c spec.c state.c summary.c
    supervisor.c wait_notice.c init/connect.c
    local/backend.c local/bubblewrap.c local/execute.c local/streams.c local/tools.c local/view.c)
target_link_libraries(sandbox PUBLIC approval_client)
target_compile_definitions(sandbox PRIVATE
    POSTERN_SIDECAR_IS_STATIC=$<BOOL:$<TARGET_PROPERTY:postern-proxy,POSTERN_LINK_STATIC>>
    POSTERN_IS_SANITIZED=$<BOOL:${POSTERN_SANITIZE}>)
