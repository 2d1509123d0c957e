add_library(proxy STATIC
    admission.c answer.c approvals.c audit_log.c client_hello.c connection.c dial.c endpoint.c flow.c inbound.c
    interfaces.c listener.c options.c orders.c pool.c records.c relay.c resolver.c setup.c sidecar.c)
target_link_libraries(proxy PUBLIC approval_client)

add_executable(postern-proxy main.c)
target_link_libraries(postern-proxy PRIVATE proxy)
link_statically_if_possible(postern-proxy)
