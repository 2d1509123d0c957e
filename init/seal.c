#include "init/seal.h"

#include "init/nftables.h"
#include "init/protocol.h"
#include "init/report.h"

#include <arpa/inet.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <unistd.h>

void seal_namespace(struct in_addr sidecar, const uint16_t *published, size_t count)
{
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);

    nftables_table(NFPROTO_INET, "postern");
    nftables_chain("output", NF_INET_LOCAL_OUT, NF_DROP);

    nftables_rule();
    nftables_match_destination((struct in_addr){inet_addr(DOCKER_RESOLVER)}, 32);
    nftables_end_with_verdict(NF_DROP);

    nftables_rule();
    nftables_match_loopback(NFT_META_OIF, true);
    nftables_end_with_verdict(NF_ACCEPT);

    nftables_rule();
    nftables_match_destination(sidecar, 32);
    nftables_match_protocol(IPPROTO_TCP);
    nftables_match_destination_port(SIDECAR_PORT);
    nftables_end_with_verdict(NF_ACCEPT);

    /* A connection's first segment lacks the flag, so this lets replies out and opens nothing. */
    for (size_t i = 0; i < count; i++) {
        nftables_rule();
        nftables_match_destination(sidecar, 32);
        nftables_match_protocol(IPPROTO_TCP);
        nftables_match_source_port(published[i]);
        nftables_match_tcp_flag(TH_ACK);
        nftables_end_with_verdict(NF_ACCEPT);
    }
    if (fd < 0 || !nftables_load(fd))
        report_fatal("seal",
                     "load the nftables rules, which need a kernel with nf_tables and a runtime like runc");
    close(fd);
}
