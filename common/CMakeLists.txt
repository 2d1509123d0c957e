add_library(common STATIC
    audit_record.c flags.c http_chunked.c http_head.c http_request.c http_response.c http_scan.c message.c
    policy_source.c reader.c socket_address.c writer.c)
target_link_libraries(common PUBLIC policy PRIVATE lib::llhttp lib::idn2)
