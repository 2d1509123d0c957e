#include "init/nftables.h"

#include "init/netlink.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>

#define LOOPBACK_INDEX 1 /* in every namespace */
#define DESTINATION_NAT_PRIORITY (-100)
#define LOGGED_BYTES 80 /* the longest IPv4 header, and TCP's */

/* Offsets in the IPv4 and TCP headers. UDP has its ports where TCP does. */
enum {
    IPV4_DESTINATION = 16,
    SOURCE_PORT = 0,
    DESTINATION_PORT = 2,
    TCP_SEQUENCE = 4,
    TCP_FLAGS = 13,
};

static struct {
    uint8_t family;
    const char *name;
    const char *chain;
} table;

static void mark_batch(uint16_t type)
{
    netlink_begin(type, 0, &(struct nfgenmsg){.res_id = htons(NFNL_SUBSYS_NFTABLES)},
                  sizeof(struct nfgenmsg));
}

static void begin_change(uint16_t type, uint16_t flags)
{
    netlink_begin(NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE | flags,
                  &(struct nfgenmsg){.nfgen_family = table.family}, sizeof(struct nfgenmsg));
}

void nftables_table(uint8_t family, const char *name)
{
    table.family = family;
    table.name = name;
    mark_batch(NFNL_MSG_BATCH_BEGIN);
    begin_change(NFT_MSG_NEWTABLE, NLM_F_ACK);
    netlink_put_text(NFTA_TABLE_NAME, name);
}

static void add_chain(const char *name, const char *type, uint32_t hook, int priority,
                      uint32_t default_verdict)
{
    table.chain = name;
    begin_change(NFT_MSG_NEWCHAIN, 0);
    netlink_put_text(NFTA_CHAIN_TABLE, table.name);
    netlink_put_text(NFTA_CHAIN_NAME, name);
    netlink_put_text(NFTA_CHAIN_TYPE, type);
    netlink_put_big_endian(NFTA_CHAIN_POLICY, default_verdict);
    netlink_open_nest(NFTA_CHAIN_HOOK);
    netlink_put_big_endian(NFTA_HOOK_HOOKNUM, hook);
    netlink_put_big_endian(NFTA_HOOK_PRIORITY, (uint32_t)priority);
    netlink_close_nests(1);
}

void nftables_chain(const char *name, uint32_t hook, uint32_t default_verdict)
{
    add_chain(name, "filter", hook, 0, default_verdict);
}

void nftables_nat_chain(const char *name, uint32_t hook)
{
    add_chain(name, "nat", hook, DESTINATION_NAT_PRIORITY, NF_ACCEPT);
}

void nftables_rule(void)
{
    begin_change(NFT_MSG_NEWRULE, NLM_F_APPEND);
    netlink_put_text(NFTA_RULE_TABLE, table.name);
    netlink_put_text(NFTA_RULE_CHAIN, table.chain);
    netlink_open_nest(NFTA_RULE_EXPRESSIONS);
}

static void put_value(uint16_t type, const void *value, size_t size)
{
    netlink_open_nest(type);
    netlink_put(NFTA_DATA_VALUE, value, size);
    netlink_close_nests(1);
}

/* It opens two nests. */
static void begin_expression(const char *name)
{
    netlink_open_nest(NFTA_LIST_ELEM);
    netlink_put_text(NFTA_EXPR_NAME, name);
    netlink_open_nest(NFTA_EXPR_DATA);
}

static void compare(uint32_t operation, const void *value, size_t size)
{
    begin_expression("cmp");
    netlink_put_big_endian(NFTA_CMP_SREG, NFT_REG_1);
    netlink_put_big_endian(NFTA_CMP_OP, operation);
    put_value(NFTA_CMP_DATA, value, size);
    netlink_close_nests(2);
}

static void load_meta(uint32_t key)
{
    begin_expression("meta");
    netlink_put_big_endian(NFTA_META_KEY, key);
    netlink_put_big_endian(NFTA_META_DREG, NFT_REG_1);
    netlink_close_nests(2);
}

static void load_header(uint32_t base, uint32_t offset, uint32_t size)
{
    begin_expression("payload");
    netlink_put_big_endian(NFTA_PAYLOAD_DREG, NFT_REG_1);
    netlink_put_big_endian(NFTA_PAYLOAD_BASE, base);
    netlink_put_big_endian(NFTA_PAYLOAD_OFFSET, offset);
    netlink_put_big_endian(NFTA_PAYLOAD_LEN, size);
    netlink_close_nests(2);
}

static void load_constant(uint32_t into, const void *value, size_t size)
{
    begin_expression("immediate");
    netlink_put_big_endian(NFTA_IMMEDIATE_DREG, into);
    put_value(NFTA_IMMEDIATE_DATA, value, size);
    netlink_close_nests(2);
}

static void keep_bits(const void *mask, uint32_t size)
{
    begin_expression("bitwise");
    netlink_put_big_endian(NFTA_BITWISE_SREG, NFT_REG_1);
    netlink_put_big_endian(NFTA_BITWISE_DREG, NFT_REG_1);
    netlink_put_big_endian(NFTA_BITWISE_LEN, size);
    put_value(NFTA_BITWISE_MASK, mask, size);
    put_value(NFTA_BITWISE_XOR, &(uint32_t){0}, size);
    netlink_close_nests(2);
}

static void match_transport_header(uint32_t offset, const void *value, uint32_t size)
{
    load_header(NFT_PAYLOAD_TRANSPORT_HEADER, offset, size);
    compare(NFT_CMP_EQ, value, size);
}

void nftables_match_loopback(uint32_t key, bool is_loopback)
{
    load_meta(key);
    compare(is_loopback ? NFT_CMP_EQ : NFT_CMP_NEQ, &(uint32_t){LOOPBACK_INDEX}, sizeof(uint32_t));
}

void nftables_match_family(uint8_t family)
{
    load_meta(NFT_META_NFPROTO);
    compare(NFT_CMP_EQ, &family, sizeof family);
}

void nftables_match_socket_owner(uint32_t uid)
{
    load_meta(NFT_META_SKUID);
    compare(NFT_CMP_EQ, &uid, sizeof uid);
}

void nftables_match_reply(bool is_reply)
{
    begin_expression("ct");
    netlink_put_big_endian(NFTA_CT_KEY, NFT_CT_DIRECTION);
    netlink_put_big_endian(NFTA_CT_DREG, NFT_REG_1);
    netlink_close_nests(2);
    compare(NFT_CMP_EQ, &(uint8_t){is_reply}, 1);
}

void nftables_match_tcp_opening(bool is_opening)
{
    load_header(NFT_PAYLOAD_TRANSPORT_HEADER, TCP_FLAGS, 1);
    keep_bits(&(uint8_t){TH_SYN | TH_ACK}, 1);
    compare(is_opening ? NFT_CMP_EQ : NFT_CMP_NEQ, &(uint8_t){TH_SYN}, 1);
}

void nftables_match_icmp_type_other_than(uint8_t type)
{
    load_header(NFT_PAYLOAD_TRANSPORT_HEADER, 0, sizeof type);
    compare(NFT_CMP_NEQ, &type, sizeof type);
}

void nftables_match_destination(struct in_addr first, unsigned bits)
{
    if (table.family == NFPROTO_INET)
        nftables_match_family(NFPROTO_IPV4);
    load_header(NFT_PAYLOAD_NETWORK_HEADER, IPV4_DESTINATION, sizeof first);
    if (bits < 32)
        keep_bits(&(uint32_t){htonl(~(UINT32_MAX >> bits))}, sizeof first);
    compare(NFT_CMP_EQ, &first, sizeof first);
}

void nftables_match_protocol(uint8_t protocol)
{
    load_meta(NFT_META_L4PROTO);
    compare(NFT_CMP_EQ, &protocol, sizeof protocol);
}

void nftables_match_source_port(uint16_t port)
{
    match_transport_header(SOURCE_PORT, &(uint16_t){htons(port)}, sizeof port);
}

void nftables_match_destination_port(uint16_t port)
{
    match_transport_header(DESTINATION_PORT, &(uint16_t){htons(port)}, sizeof port);
}

void nftables_match_tcp_flag(uint8_t flag)
{
    load_header(NFT_PAYLOAD_TRANSPORT_HEADER, TCP_FLAGS, sizeof flag);
    keep_bits(&flag, sizeof flag);
    compare(NFT_CMP_EQ, &flag, sizeof flag);
}

void nftables_match_tcp_sequence(uint32_t number)
{
    match_transport_header(TCP_SEQUENCE, &(uint32_t){htonl(number)}, sizeof number);
}

void nftables_end_with_verdict(uint32_t verdict)
{
    begin_expression("immediate");
    netlink_put_big_endian(NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
    netlink_open_nest(NFTA_IMMEDIATE_DATA);
    netlink_open_nest(NFTA_DATA_VERDICT);
    netlink_put_big_endian(NFTA_VERDICT_CODE, verdict);
    netlink_close_nests(SIZE_MAX);
}

void nftables_end_with_reset(void)
{
    begin_expression("reject");
    netlink_put_big_endian(NFTA_REJECT_TYPE, NFT_REJECT_TCP_RST);
    netlink_close_nests(SIZE_MAX);
}

void nftables_end_with_log(uint16_t group)
{
    begin_expression("log");
    netlink_put(NFTA_LOG_GROUP, &(uint16_t){htons(group)}, sizeof group);
    netlink_put(NFTA_LOG_QTHRESHOLD, &(uint16_t){htons(1)}, sizeof(uint16_t)); /* each packet at once */
    netlink_put_big_endian(NFTA_LOG_SNAPLEN, LOGGED_BYTES);
    netlink_close_nests(SIZE_MAX);
}

void nftables_end_with_tproxy(struct in_addr address, uint16_t port)
{
    load_constant(NFT_REG_1, &address, sizeof address);
    load_constant(NFT_REG_2, &(uint16_t){htons(port)}, sizeof port);
    begin_expression("tproxy");
    netlink_put_big_endian(NFTA_TPROXY_FAMILY, NFPROTO_IPV4);
    netlink_put_big_endian(NFTA_TPROXY_REG_ADDR, NFT_REG_1);
    netlink_put_big_endian(NFTA_TPROXY_REG_PORT, NFT_REG_2);
    netlink_close_nests(2);
    nftables_end_with_verdict(NF_ACCEPT);
}

void nftables_end_with_redirect(uint16_t port)
{
    load_constant(NFT_REG_1, &(uint16_t){htons(port)}, sizeof port);
    begin_expression("redir");
    netlink_put_big_endian(NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1);
    netlink_close_nests(SIZE_MAX);
}

bool nftables_load(int fd)
{
    mark_batch(NFNL_MSG_BATCH_END);
    return netlink_send(fd);
}
