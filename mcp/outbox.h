/* Writes messages to the client, on standard output. After a failure it writes nothing more. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

/* Set the first, and leave the rest zero. */
struct outbox {
    int interruption; /* a descriptor that becomes readable when the server is to end */
    bool is_closed;
    bool has_failed; /* for another cause than that the client has left; it has said so */
};

/* Takes over the message, and waits until the client has taken it. */
void outbox_send(struct outbox *outbox, json_t *message);

/* The same, but drops it if the client is not reading. */
void outbox_offer(struct outbox *outbox, json_t *message);

/* The replies to one line. Those to a batch go out together, when the last reference is released. */
struct outbox_replies {
    struct outbox *outbox;
    json_t *gathered; /* NULL unless it is a batch */
    size_t references;
};

/* With one reference. */
struct outbox_replies *outbox_replies_new(struct outbox *outbox, bool is_batch);

/* Takes over the reply. */
void outbox_replies_add(struct outbox_replies *replies, json_t *reply);
void outbox_replies_release(struct outbox_replies *replies);
