#include "proxy/inspection/wire.h"

#define WORTH_ITS_OWN_WRITE (16 * KIB)
#define FIRST_OUTBOX (2 * KIB)

static void on_ready(struct transport *transport)
{
    wire_wake(transport->owner);
}

void wire_attach(struct wire *wire, struct transport *transport)
{
    wire->transport = transport;
    transport->on_ready = on_ready;
    transport->owner = wire;
    wire_wake(wire);
}

void wire_wake(struct wire *wire)
{
    endpoint_defer(&wire->proxy->poller, &wire->task);
}

void wire_fail(struct wire *wire, enum reason reason, const char *detail)
{
    if (!wire->fault.reason)
        wire->fault = refusal_of(reason, detail);
    wire_wake(wire);
}

struct slice wire_read(struct wire *wire, uint64_t most)
{
    static char bytes[WIRE_BATCH];
    ssize_t count = wire->has_read_all
                        ? 0
                        : transport_read(wire->transport, bytes,
                                         most < sizeof bytes ? (size_t)most : sizeof bytes, TRANSPORT_TAKE);

    if (count > 0 && wire->transport->is_readable)
        wire_wake(wire);
    if (count == TRANSPORT_FAILED && wire->transport->lacked_memory)
        wire_fail(wire, REASON_OVERLOADED, NULL);
    wire->has_read_all |= count == TRANSPORT_END || count == TRANSPORT_FAILED;
    return (struct slice){bytes, count > 0 ? (size_t)count : 0};
}

bool wire_has_room(const struct wire *wire)
{
    return wire->transport->is_writable && pool_bytes(&wire->outbox).length < WIRE_BATCH &&
           !wire->fault.reason;
}

void wire_queue(struct wire *wire, struct slice bytes)
{
    struct pool *pool = &wire->proxy->pool;
    bool starts_small = !wire->outbox.data && bytes.length > 0 && bytes.length < FIRST_OUTBOX;

    if ((starts_small && !pool_reserve(pool, &wire->outbox, FIRST_OUTBOX)) ||
        !pool_append(pool, &wire->outbox, bytes))
        wire_fail(wire, REASON_OVERLOADED, NULL);
}

/* Returns how many bytes are done with. A peer that takes no more may still have answered, so that is no
 * fault. */
static size_t write_some(struct wire *wire, struct slice bytes)
{
    size_t sent = 0;

    while (sent < bytes.length && wire->transport->is_writable && !wire->fault.reason) {
        ssize_t count = transport_write(wire->transport, slice_after(bytes, sent), TRANSPORT_NOW);

        if (wire->transport->lacked_memory)
            wire_fail(wire, REASON_OVERLOADED, NULL);
        if (count == TRANSPORT_FAILED)
            return bytes.length;
        sent += count > 0 ? (size_t)count : 0;
    }
    return sent;
}

bool wire_flush(struct wire *wire)
{
    if (wire->outbox.data)
        pool_consume(&wire->proxy->pool, &wire->outbox, write_some(wire, pool_bytes(&wire->outbox)));
    return !wire->outbox.data && wire->transport->is_writable;
}

void wire_send(struct wire *wire, struct slice bytes)
{
    if (bytes.length >= WORTH_ITS_OWN_WRITE && wire_flush(wire))
        bytes = slice_after(bytes, write_some(wire, bytes));
    wire_queue(wire, bytes);
}

void wire_release(struct wire *wire)
{
    list_remove(&wire->task.link);
    nghttp2_session_del(wire->http2);
    pool_consume(&wire->proxy->pool, &wire->inbox, SIZE_MAX);
    pool_consume(&wire->proxy->pool, &wire->outbox, SIZE_MAX);
}
