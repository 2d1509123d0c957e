#include "init/netlink.h"

#include "base/macros.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

static _Alignas(struct nlmsghdr) char bytes[128 * KIB];

static struct {
    size_t size;
    struct nlmsghdr *message;
    struct nlattr *nests[8];
    size_t depth;
} batch;

static void *append(const void *data, size_t size)
{
    INVARIANT(batch.size + NLMSG_ALIGN(size) <= sizeof bytes);
    void *at = memcpy(memset(bytes + batch.size, 0, NLMSG_ALIGN(size)), data, size);

    batch.size += NLMSG_ALIGN(size);
    if (batch.message)
        batch.message->nlmsg_len = (uint32_t)(bytes + batch.size - (char *)batch.message);
    return at;
}

void netlink_begin(uint16_t type, uint16_t flags, const void *header, size_t size)
{
    batch.message = NULL;
    batch.message = append(&(struct nlmsghdr){0, type, NLM_F_REQUEST | flags}, sizeof(struct nlmsghdr));
    append(header, size);
}

void netlink_put(uint16_t type, const void *data, size_t size)
{
    append(&(struct nlattr){(uint16_t)(sizeof(struct nlattr) + size), type}, sizeof(struct nlattr));
    append(data, size);
}

void netlink_put_text(uint16_t type, const char *text)
{
    netlink_put(type, text, strlen(text) + 1);
}

void netlink_put_big_endian(uint16_t type, uint32_t number)
{
    netlink_put(type, &(uint32_t){htonl(number)}, sizeof number);
}

void netlink_open_nest(uint16_t type)
{
    batch.nests[batch.depth++] = append(&(struct nlattr){0, NLA_F_NESTED | type}, sizeof(struct nlattr));
}

void netlink_close_nests(size_t count)
{
    for (; count > 0 && batch.depth > 0; count--) {
        struct nlattr *nest = batch.nests[--batch.depth];

        nest->nla_len = (uint16_t)(bytes + batch.size - (char *)nest);
    }
}

/* The kernel has answered by the time that send returns. */
bool netlink_send(int fd)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr body;
    } answer;
    bool is_acknowledged = false;
    bool is_sent = send(fd, bytes, batch.size, 0) >= 0;
    int refusal = is_sent ? 0 : errno;

    batch.size = 0;
    while (is_sent && recv(fd, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer) {
        is_acknowledged = true;
        if (!refusal)
            refusal = answer.header.nlmsg_type == NLMSG_ERROR ? -answer.body.error : EPROTO;
    }
    if (!refusal && (errno != EAGAIN || !is_acknowledged))
        refusal = EPROTO;
    errno = refusal;
    return refusal == 0;
}
