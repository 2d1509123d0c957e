add_library(proxy STATIC
    admission.c answer.c audit_log.c client_hello.c connection.c dial.c dns_client.c endpoint.c flow.c
    inbound.c interfaces.c listener.c options.c orders.c pool.c process.c records.c relay.c resolver.c setup.c
    sidecar.c)
target_link_libraries(proxy PUBLIC common lib::uv PRIVATE lib::cares)

add_executable(postern-proxy main.c)
target_link_libraries(postern-proxy PRIVATE proxy)
link_statically_if_possible(postern-proxy)
