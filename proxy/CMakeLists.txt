add_folder_library(proxy confinement control core frontends inside inspection io log origin process)
target_link_libraries(proxy PUBLIC approval_client channel program tls lib::nghttp2 lib::ssl PRIVATE lib::seccomp)

add_executable(postern-proxy main.c)
# What runs at every start comes first. It then lies together, apart from OpenSSL, and fewer pages are resident.
target_link_libraries(postern-proxy PRIVATE proxy channel approval_client program config audit http net system policy base
    lib::uv lib::cares lib::jansson lib::yaml lib::seccomp lib::idn2)
link_statically_if_possible(postern-proxy)
move_symbols_aside(postern-proxy)
