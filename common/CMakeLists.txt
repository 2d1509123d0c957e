add_library(common STATIC
    audit_file.c audit_record.c channel.c flags.c http_chunked.c http_head.c http_request.c http_response.c http_scan.c
    lines.c message.c packet.c policy_source.c random_id.c reader.c socket_address.c writer.c)
target_link_libraries(common PUBLIC policy lib::jansson PRIVATE lib::llhttp lib::idn2)
