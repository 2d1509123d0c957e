#include "init/diversion.h"

#include "init/netlink.h"
#include "init/nftables.h"
#include "init/report.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#define LISTENER_PORT 1 /* which no server in a sandbox wants */
#define LOG_GROUP 0
#define LOOPBACK_BITS 8

static struct in_addr loopback_range(void)
{
    return (struct in_addr){htonl(IN_LOOPBACKNET << 24)};
}

static void accept_destination(struct in_addr first, unsigned bits)
{
    nftables_rule();
    nftables_match_destination(first, bits);
    nftables_end_with_verdict(NF_ACCEPT);
}

static void accept_own_addresses(const struct inside_plan *plan, const struct ifaddrs *interfaces)
{
    accept_destination(inside_address(plan->range, INSIDE_OWN_OFFSET), 32);
    accept_destination(loopback_range(), LOOPBACK_BITS);
    for (const struct ifaddrs *one = interfaces; one; one = one->ifa_next) {
        struct sockaddr_in address;

        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET && !(one->ifa_flags & IFF_LOOPBACK)) {
            memcpy(&address, one->ifa_addr, sizeof address);
            accept_destination(address.sin_addr, 32);
        }
    }
}

static void accept_port(struct in_addr address, uint8_t protocol, uint16_t port)
{
    nftables_rule();
    nftables_match_destination(address, 32);
    nftables_match_protocol(protocol);
    nftables_match_destination_port(port);
    nftables_end_with_verdict(NF_ACCEPT);
}

static void write_output_chain(const struct inside_plan *plan, const struct ifaddrs *interfaces, bool logs)
{
    nftables_chain("output", NF_INET_LOCAL_OUT, NF_DROP);

    nftables_rule();
    nftables_match_loopback(NFT_META_OIF, false);
    nftables_end_with_verdict(NF_ACCEPT);

    if (logs) {
        nftables_rule();
        nftables_match_destination(loopback_range(), LOOPBACK_BITS);
        nftables_match_protocol(IPPROTO_TCP);
        nftables_match_tcp_flag(TH_RST);
        nftables_match_tcp_sequence(0);
        nftables_end_with_log(LOG_GROUP);
    }
    accept_own_addresses(plan, interfaces);

    nftables_rule();
    nftables_match_destination(plan->range, plan->range_bits);
    nftables_match_protocol(IPPROTO_TCP);
    nftables_end_with_verdict(NF_ACCEPT);

    for (size_t i = 0; i < plan->service_count; i++)
        accept_port(plan->services[i].address, IPPROTO_TCP, plan->services[i].port);
    accept_port(inside_address(plan->range, INSIDE_RESOLVER_OFFSET), IPPROTO_UDP, INSIDE_DNS_PORT);

    if (logs) {
        nftables_rule();
        nftables_match_protocol(IPPROTO_TCP);
        nftables_end_with_log(LOG_GROUP);
    }
    nftables_rule();
    nftables_match_protocol(IPPROTO_TCP);
    nftables_end_with_reset();
}

static bool load_rules(int fd, const struct inside_plan *plan, const struct ifaddrs *interfaces, bool logs)
{
    nftables_table(NFPROTO_IPV4, "postern_transparent");
    write_output_chain(plan, interfaces, logs);

    nftables_chain("prerouting", NF_INET_PRE_ROUTING, NF_ACCEPT);
    accept_own_addresses(plan, interfaces);
    nftables_rule();
    nftables_match_loopback(NFT_META_IIF, true);
    nftables_match_protocol(IPPROTO_TCP);
    nftables_end_with_tproxy(inside_address(plan->range, INSIDE_RESOLVER_OFFSET), LISTENER_PORT);
    return nftables_load(fd);
}

/* On loopback, an address with a prefix makes the whole range local. */
static bool add_routes(const struct inside_plan *plan)
{
    struct in_addr own = inside_address(plan->range, INSIDE_OWN_OFFSET);
    uint32_t loopback = if_nametoindex("lo");
    struct ifaddrmsg address = {AF_INET, plan->range_bits, .ifa_index = loopback};
    struct rtmsg route = {AF_INET, .rtm_table = RT_TABLE_MAIN, .rtm_protocol = RTPROT_STATIC,
                          .rtm_scope = RT_SCOPE_LINK, .rtm_type = RTN_UNICAST};
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

    netlink_begin(RTM_NEWADDR, NLM_F_CREATE | NLM_F_ACK, &address, sizeof address);
    netlink_put(IFA_LOCAL, &own, sizeof own);
    netlink_begin(RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE | NLM_F_ACK, &route, sizeof route);
    netlink_put(RTA_OIF, &loopback, sizeof loopback);
    netlink_put(RTA_PREFSRC, &own, sizeof own);
    return netlink_send(fd) && close(fd) == 0;
}

/* -1 with errno set. A transparent socket can be bound before its address exists. */
static int bind_transparently(int type, struct in_addr host, uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), host};
    int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    bool is_bound = fd >= 0 && setsockopt(fd, SOL_IP, IP_TRANSPARENT, &(int){1}, sizeof(int)) == 0 &&
                    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                    bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                    (type == SOCK_DGRAM || listen(fd, SOMAXCONN) == 0);

    return is_bound ? fd : -1;
}

static int join_log_group(void)
{
    struct nfgenmsg group = {AF_INET, .res_id = htons(LOG_GROUP)};
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);

    netlink_begin(NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, NLM_F_ACK, &group, sizeof group);
    netlink_put(NFULA_CFG_CMD, &(struct nfulnl_msg_config_cmd){NFULNL_CFG_CMD_BIND},
                sizeof(struct nfulnl_msg_config_cmd));
    return netlink_send(fd) ? fd : -1;
}

/* The netlink socket stays open: closing it waits for the kernel to tidy up, which takes milliseconds. */
static bool load_rules_that_work(const struct inside_plan *plan, struct diversion *diversion)
{
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    struct ifaddrs *interfaces;

    if (fd < 0 || getifaddrs(&interfaces) != 0)
        return false;
    diversion->attempts = join_log_group();
    if (diversion->attempts >= 0 && !load_rules(fd, plan, interfaces, true))
        diversion->attempts = -1;
    bool is_loaded = diversion->attempts >= 0 || load_rules(fd, plan, interfaces, false);
    int cause = errno;

    freeifaddrs(interfaces);
    errno = cause;
    return is_loaded;
}

const char *diversion_set_up(const struct inside_plan *plan, struct diversion *diversion)
{
    struct in_addr resolver = inside_address(plan->range, INSIDE_RESOLVER_OFFSET);

    diversion->listener = bind_transparently(SOCK_STREAM, resolver, LISTENER_PORT);
    diversion->resolver =
        diversion->listener < 0 ? -1 : bind_transparently(SOCK_DGRAM, resolver, INSIDE_DNS_PORT);
    if (diversion->resolver < 0)
        return "make a transparent socket";
    if (!load_rules_that_work(plan, diversion))
        return "load rules that need the kernel's nf_tables, nft_tproxy and nft_reject_ipv4";
    if (!add_routes(plan))
        report_fatal("transparent", "give loopback the synthetic range");
    return NULL;
}
