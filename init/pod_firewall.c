#include "init/pod_firewall.h"

#include "init/nftables.h"
#include "system/inside_link.h"
#include "system/pod.h"

#include <errno.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netlink.h>
#include <netinet/icmp6.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static void accept_loopback(void)
{
    nftables_rule();
    nftables_match_loopback(NFT_META_OIF, true);
    nftables_end_with_verdict(NF_ACCEPT);
}

static void accept_sidecar(uint32_t uid)
{
    nftables_rule();
    nftables_match_socket_owner(uid);
    nftables_end_with_verdict(NF_ACCEPT);
}

static void write_divert_chain(uint32_t sidecar)
{
    nftables_nat_chain("divert", NF_INET_LOCAL_OUT);
    accept_loopback();
    accept_sidecar(sidecar);

    nftables_rule();
    nftables_match_family(NFPROTO_IPV4);
    nftables_match_protocol(IPPROTO_UDP);
    nftables_match_destination_port(INSIDE_DNS_PORT);
    nftables_end_with_redirect(POD_RESOLVER_PORT);

    nftables_rule();
    nftables_match_family(NFPROTO_IPV4);
    nftables_match_protocol(IPPROTO_TCP);
    nftables_end_with_redirect(POD_TRANSPARENT_PORT);
}

static void write_refuse_chain(uint32_t sidecar)
{
    nftables_chain("refuse", NF_INET_LOCAL_OUT, NF_ACCEPT);
    accept_sidecar(sidecar);

    nftables_rule();
    nftables_match_protocol(IPPROTO_TCP);
    nftables_match_destination_port(POD_METRICS_PORT);
    nftables_match_tcp_opening(true);
    nftables_end_with_reset();

    nftables_rule();
    nftables_match_family(NFPROTO_IPV6);
    nftables_match_loopback(NFT_META_OIF, false);
    nftables_match_protocol(IPPROTO_TCP);
    nftables_match_tcp_opening(true);
    nftables_end_with_reset();
}

static void write_leave_chain(uint32_t sidecar)
{
    nftables_chain("leave", NF_INET_POST_ROUTING, NF_DROP);
    accept_loopback();
    accept_sidecar(sidecar);

    nftables_rule();
    nftables_match_protocol(IPPROTO_TCP);
    nftables_match_tcp_opening(false);
    nftables_match_reply(false);
    nftables_end_with_verdict(NF_ACCEPT);

    nftables_rule();
    nftables_match_protocol(IPPROTO_ICMPV6);
    nftables_match_icmp_type_other_than(ICMP6_ECHO_REQUEST);
    nftables_end_with_verdict(NF_ACCEPT);
}

static bool accept_replies_from(char *ports)
{
    for (size_t count = 0; *ports; count++) {
        bool is_tcp = strncmp(ports, " tcp/", strlen(" tcp/")) == 0;

        if (count == POD_PORTS_MAX || !(is_tcp || strncmp(ports, " udp/", strlen(" udp/")) == 0))
            return false;
        unsigned long port = strtoul(ports + strlen(" tcp/"), &ports, 10);

        if (port == 0 || port > UINT16_MAX)
            return false;
        nftables_rule();
        nftables_match_protocol(is_tcp ? IPPROTO_TCP : IPPROTO_UDP);
        nftables_match_source_port((uint16_t)port);
        nftables_match_reply(true);
        nftables_end_with_verdict(NF_ACCEPT);
    }
    return true;
}

bool pod_firewall_install(const char *rules)
{
    char *ports;
    unsigned long sidecar = strtoul(rules, &ports, 10);

    nftables_table(NFPROTO_INET, "postern");
    write_divert_chain((uint32_t)sidecar);
    write_refuse_chain((uint32_t)sidecar);
    write_leave_chain((uint32_t)sidecar);
    if (sidecar == 0 || sidecar > INT32_MAX || !accept_replies_from(ports)) {
        errno = EDOM;
        return false;
    }
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);

    return fd >= 0 && nftables_load(fd);
}
