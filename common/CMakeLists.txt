add_library(common STATIC
    audit_file.c audit_record.c channel.c dns_client.c flags.c http_chunked.c http_head.c http_message.c
    http_request.c http_response.c http_scan.c lines.c memory_kills.c message.c packet.c policy_source.c process.c random_id.c
    reader.c socket_address.c tcp_listen.c unix_socket.c writer.c)
target_link_libraries(common PUBLIC policy lib::jansson lib::uv PRIVATE lib::cares lib::llhttp lib::idn2)
