add_library(proxy STATIC
    admission.c answer.c approvals.c audit_log.c capacity.c chain.c client_hello.c connection.c dial.c endpoint.c
    flow.c inbound.c interfaces.c listener.c meters.c metrics.c options.c orders.c pool.c records.c relay.c reload.c
    resolver.c setup.c sidecar.c)
target_link_libraries(proxy PUBLIC approval_client)

add_executable(postern-proxy main.c)
target_link_libraries(postern-proxy PRIVATE proxy)
link_statically_if_possible(postern-proxy)
