/*
 * A byte stream to one peer, which remembers what it is ready for. Code that reads, writes, shuts down or
 * closes does so through this interface. endpoint.c implements it for a plain socket.
 */
#pragma once

#include "base/slice.h"

#include <sys/types.h>

struct transport;
typedef void transport_callback(struct transport *transport);

/* The owner may change `on_ready` and `owner` at any time. It must act until a call says TRANSPORT_WAIT. */
struct transport {
    const struct transport_ops *ops;
    transport_callback *on_ready;
    void *owner;
    bool is_readable;
    bool is_writable;
    bool peer_has_closed; /* there may still be bytes to read */
    bool is_at_end;       /* they have been read */
    bool has_failed;      /* by a reset, say; there may still be bytes to read */
    bool was_cut;         /* it failed before the peer had closed its side */
    bool lacked_memory;   /* so its failure is not the peer's doing */
};

/* Reads and writes return a positive count, or one of these. */
enum {
    TRANSPORT_END = 0,
    TRANSPORT_WAIT = -1,
    TRANSPORT_FAILED = -2,
};

enum transport_read_mode {
    TRANSPORT_TAKE,
    TRANSPORT_PEEK,    /* the bytes stay for the next read */
    TRANSPORT_DISCARD, /* `into` is NULL */
};

enum transport_write_mode {
    TRANSPORT_NOW,
    TRANSPORT_WITH_FIN, /* the bytes share a packet with the FIN, so a shutdown or a close must follow at once
                         */
};

enum transport_shutdown_mode {
    TRANSPORT_FIN,
    TRANSPORT_RESET, /* makes the close a reset, which no reader can take for the end of a message */
};

struct transport_ops {
    ssize_t (*read)(struct transport *transport, char *into, size_t size, enum transport_read_mode mode);
    ssize_t (*write)(struct transport *transport, struct slice bytes, enum transport_write_mode mode);
    void (*shutdown)(struct transport *transport, enum transport_shutdown_mode mode);
    void (*keep_alive)(struct transport *transport, int after_seconds);
    size_t (*unsent)(struct transport *transport);
    void (*yield)(struct transport *transport);
    void (*close)(struct transport *transport);
};

static inline ssize_t transport_read(struct transport *transport, char *into, size_t size,
                                     enum transport_read_mode mode)
{
    return transport->is_readable ? transport->ops->read(transport, into, size, mode) : TRANSPORT_WAIT;
}

static inline ssize_t transport_write(struct transport *transport, struct slice bytes,
                                      enum transport_write_mode mode)
{
    return transport->ops->write(transport, bytes, mode);
}

static inline void transport_shutdown(struct transport *transport, enum transport_shutdown_mode mode)
{
    transport->ops->shutdown(transport, mode);
}

static inline void transport_keep_alive(struct transport *transport, int after_seconds)
{
    transport->ops->keep_alive(transport, after_seconds);
}

/* How many written bytes a reset would destroy now. */
static inline size_t transport_unsent(struct transport *transport)
{
    return transport->ops->unsent(transport);
}

/* Calls on_ready again after the others have had their turn. */
static inline void transport_yield(struct transport *transport)
{
    transport->ops->yield(transport);
}

/* Frees it. Safe from any callback, and for NULL. */
static inline void transport_close(struct transport *transport)
{
    if (transport)
        transport->ops->close(transport);
}
