/*
 * One connection that carries inspected requests, on either side: its transport, its buffers and its turn.
 *
 * A wire reads and writes only in its own turn, which follows the loop's events. Everything else merely
 * changes state and wakes it. So no call comes back into its caller, and what was queued in one turn goes out
 * in one write.
 */
#pragma once

#include "http/head.h"
#include "proxy/proxy.h"

#include <nghttp2/nghttp2.h>

#define WIRE_BATCH (128 * KIB) /* the most that one turn reads, and about the most that it writes */

/* Set `task.run` and `proxy`, and leave the rest zero. */
struct wire {
    struct task task;
    struct proxy *proxy;
    struct transport *transport;
    struct buffer inbox; /* in HTTP/1, what has been read and not used; in HTTP/2, the fields of one head */
    struct buffer outbox;
    bool has_read_all;    /* the transport has ended, or failed */
    struct refusal fault; /* the first: the connection cannot go on */

    nghttp2_session *http2; /* NULL in HTTP/1 */
    unsigned field_count;
    struct refusal head_fault; /* of the fields in the inbox */
};

/* Has the transport's events wake the wire. */
void wire_attach(struct wire *wire, struct transport *transport);

void wire_wake(struct wire *wire);

void wire_fail(struct wire *wire, enum reason reason, const char *detail);

/* One read. The bytes are valid until any wire's next. None may mean a wait, the end, or a failure. */
struct slice wire_read(struct wire *wire, uint64_t most);

/* Whether more should be queued in this turn. */
bool wire_has_room(const struct wire *wire);

void wire_queue(struct wire *wire, struct slice bytes);

/* The same, but many bytes go out at once, without a copy. */
void wire_send(struct wire *wire, struct slice bytes);

/* Returns whether all has gone to the kernel. */
bool wire_flush(struct wire *wire);

/* The transport is not its own. */
void wire_release(struct wire *wire);
