#include "init/seal.h"

#include "init/protocol.h"
#include "init/report.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <string.h>
#include <unistd.h>

#define TABLE "postern"
#define CHAIN "output"

/* Offsets in the IPv4 and TCP headers. */
enum {
    IPV4_DESTINATION = 16,
    TCP_SOURCE_PORT = 0,
    TCP_DESTINATION_PORT = 2,
    TCP_FLAGS = 13,
    TCP_FLAG_ACK = 0x10,
};

/* One netlink batch, written by hand: libmnl has no static build, and the rules are few and fixed. */
static struct {
    _Alignas(struct nlmsghdr) char bytes[32 * KIB];
    size_t size;
    struct nlmsghdr *message;
    struct nlattr *nests[8];
    size_t depth;
    unsigned acknowledgements;
} batch;

static void *append(const void *data, size_t size)
{
    INVARIANT(batch.size + NLMSG_ALIGN(size) <= sizeof batch.bytes);
    void *at = memcpy(batch.bytes + batch.size, data, size);

    batch.size += NLMSG_ALIGN(size);
    if (batch.message)
        batch.message->nlmsg_len = (uint32_t)(batch.bytes + batch.size - (char *)batch.message);
    return at;
}

static void begin_message(uint16_t type, uint16_t flags, struct nfgenmsg family)
{
    batch.message = NULL;
    batch.message = append(&(struct nlmsghdr){0, type, NLM_F_REQUEST | flags}, sizeof(struct nlmsghdr));
    append(&family, sizeof family);
}

static void mark_batch(uint16_t type)
{
    begin_message(type, 0, (struct nfgenmsg){.res_id = htons(NFNL_SUBSYS_NFTABLES)});
}

static void begin_change(uint16_t type)
{
    begin_message(NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE | NLM_F_APPEND | NLM_F_ACK,
                  (struct nfgenmsg){.nfgen_family = NFPROTO_INET});
    batch.acknowledgements++;
}

static void put(uint16_t type, const void *data, size_t size)
{
    append(&(struct nlattr){(uint16_t)(sizeof(struct nlattr) + size), type}, sizeof(struct nlattr));
    append(data, size);
}

static void put_text(uint16_t type, const char *text)
{
    put(type, text, strlen(text) + 1);
}

static void put_number(uint16_t type, uint32_t number)
{
    put(type, &(uint32_t){htonl(number)}, sizeof number);
}

static void open_nest(uint16_t type)
{
    batch.nests[batch.depth++] = append(&(struct nlattr){0, NLA_F_NESTED | type}, sizeof(struct nlattr));
}

static void close_nests(size_t count)
{
    while (count-- > 0) {
        struct nlattr *nest = batch.nests[--batch.depth];
        nest->nla_len = (uint16_t)(batch.bytes + batch.size - (char *)nest);
    }
}

static void put_value(uint16_t type, const void *value, size_t size)
{
    open_nest(type);
    put(NFTA_DATA_VALUE, value, size);
    close_nests(1);
}

/* It opens two nests. */
static void begin_expression(const char *name)
{
    open_nest(NFTA_LIST_ELEM);
    put_text(NFTA_EXPR_NAME, name);
    open_nest(NFTA_EXPR_DATA);
}

static void compare_with(const void *value, size_t size)
{
    begin_expression("cmp");
    put_number(NFTA_CMP_SREG, NFT_REG_1);
    put_number(NFTA_CMP_OP, NFT_CMP_EQ);
    put_value(NFTA_CMP_DATA, value, size);
    close_nests(2);
}

static void match_meta(uint32_t key, const void *value, size_t size)
{
    begin_expression("meta");
    put_number(NFTA_META_KEY, key);
    put_number(NFTA_META_DREG, NFT_REG_1);
    close_nests(2);
    compare_with(value, size);
}

static void load_header(uint32_t base, uint32_t offset, uint32_t size)
{
    begin_expression("payload");
    put_number(NFTA_PAYLOAD_DREG, NFT_REG_1);
    put_number(NFTA_PAYLOAD_BASE, base);
    put_number(NFTA_PAYLOAD_OFFSET, offset);
    put_number(NFTA_PAYLOAD_LEN, size);
    close_nests(2);
}

static void match_destination(struct in_addr address)
{
    match_meta(NFT_META_NFPROTO, &(uint8_t){NFPROTO_IPV4}, 1);
    load_header(NFT_PAYLOAD_NETWORK_HEADER, IPV4_DESTINATION, sizeof address);
    compare_with(&address, sizeof address);
}

static void match_tcp_port(uint32_t offset, uint16_t port)
{
    match_meta(NFT_META_L4PROTO, &(uint8_t){IPPROTO_TCP}, 1);
    load_header(NFT_PAYLOAD_TRANSPORT_HEADER, offset, sizeof port);
    compare_with(&(uint16_t){htons(port)}, sizeof port);
}

/* A connection's first segment lacks the flag, so this lets replies out and opens nothing. */
static void match_reply(void)
{
    load_header(NFT_PAYLOAD_TRANSPORT_HEADER, TCP_FLAGS, 1);
    begin_expression("bitwise");
    put_number(NFTA_BITWISE_SREG, NFT_REG_1);
    put_number(NFTA_BITWISE_DREG, NFT_REG_1);
    put_number(NFTA_BITWISE_LEN, 1);
    put_value(NFTA_BITWISE_MASK, &(uint8_t){TCP_FLAG_ACK}, 1);
    put_value(NFTA_BITWISE_XOR, &(uint8_t){0}, 1);
    close_nests(2);
    compare_with(&(uint8_t){TCP_FLAG_ACK}, 1);
}

static void begin_rule(void)
{
    begin_change(NFT_MSG_NEWRULE);
    put_text(NFTA_RULE_TABLE, TABLE);
    put_text(NFTA_RULE_CHAIN, CHAIN);
    open_nest(NFTA_RULE_EXPRESSIONS);
}

static void end_rule(uint32_t verdict)
{
    begin_expression("immediate");
    put_number(NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
    open_nest(NFTA_IMMEDIATE_DATA);
    open_nest(NFTA_DATA_VERDICT);
    put_number(NFTA_VERDICT_CODE, verdict);
    close_nests(batch.depth);
}

static void add_chain(void)
{
    begin_change(NFT_MSG_NEWTABLE);
    put_text(NFTA_TABLE_NAME, TABLE);

    begin_change(NFT_MSG_NEWCHAIN);
    put_text(NFTA_CHAIN_TABLE, TABLE);
    put_text(NFTA_CHAIN_NAME, CHAIN);
    put_text(NFTA_CHAIN_TYPE, "filter");
    put_number(NFTA_CHAIN_POLICY, NF_DROP);
    open_nest(NFTA_CHAIN_HOOK);
    put_number(NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    put_number(NFTA_HOOK_PRIORITY, 0);
    close_nests(1);
}

static void add_rules(struct in_addr sidecar, const uint16_t *published, size_t count)
{
    begin_rule();
    match_destination((struct in_addr){inet_addr(DOCKER_RESOLVER)});
    end_rule(NF_DROP);

    begin_rule();
    match_meta(NFT_META_OIF, &(uint32_t){if_nametoindex("lo")}, sizeof(uint32_t));
    end_rule(NF_ACCEPT);

    begin_rule();
    match_destination(sidecar);
    match_tcp_port(TCP_DESTINATION_PORT, SIDECAR_PORT);
    end_rule(NF_ACCEPT);

    for (size_t i = 0; i < count; i++) {
        begin_rule();
        match_destination(sidecar);
        match_tcp_port(TCP_SOURCE_PORT, published[i]);
        match_reply();
        end_rule(NF_ACCEPT);
    }
}

/* The kernel has answered by the time that send returns. False with errno set. */
static bool commit(int fd)
{
    if (send(fd, batch.bytes, batch.size, 0) < 0)
        return false;
    for (unsigned i = 0; i < batch.acknowledgements; i++) {
        struct {
            struct nlmsghdr header;
            struct nlmsgerr body;
        } answer;

        if (recv(fd, &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer)
            return false;
        errno = answer.header.nlmsg_type == NLMSG_ERROR ? -answer.body.error : EPROTO;
        if (errno)
            return false;
    }
    return true;
}

void seal_namespace(struct in_addr sidecar, const uint16_t *published, size_t count)
{
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);

    mark_batch(NFNL_MSG_BATCH_BEGIN);
    add_chain();
    add_rules(sidecar, published, count);
    mark_batch(NFNL_MSG_BATCH_END);
    if (fd < 0 || !commit(fd))
        report_fatal("seal",
                     "load the nftables rules, which need a kernel with nf_tables and a runtime like runc");
    close(fd);
}
