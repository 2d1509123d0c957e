add_folder_library(kubernetes)
target_link_libraries(kubernetes PUBLIC config gateway PRIVATE tls lib::crypto lib::yaml)

# It runs on a node that may have other libraries, so it is static wherever it can be.
add_executable(postern-cni cni/installer.c cni/main.c cni/plugin.c ../init/netlink.c ../init/nftables.c
    ../init/pod_firewall.c)
target_link_libraries(postern-cni PRIVATE program system)
link_statically_if_possible(postern-cni)
move_symbols_aside(postern-cni)
