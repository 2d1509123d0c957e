/* The channel's end in a supervisor, or in DeerFlow's adapter: it sets the sidecar up, and takes its records.
 */
#pragma once

#include "channel/channel.h"
#include "channel/record_filter.h"
#include "system/child.h"
#include "system/lines.h"

/* Writes a record to the log. False with errno set; it is then offered again later. */
typedef bool sidecar_link_writer(void *owner, struct slice line, const json_t *record);

struct sidecar_link {
    int fd; /* -1 while there is no sidecar */
    struct child child;
    sidecar_link_writer *write_record;
    void *owner;

    struct lines input;
    struct record_filter filter;
    bool has_misbehaved; /* it has sent what no sidecar may */
    uint64_t taken;      /* bytes of its output that have been dealt with */
    uint64_t synced;     /* the last sync that it has answered */
    json_t *listens;     /* the addresses in its `publish` records */
    json_t *requests;    /* its latest list, until someone takes it */
    json_t *traffic; /* the same for its answer to sidecar_link_ask_traffic; null from a sidecar that is too
                        old */
};

enum sidecar_link_state {
    SIDECAR_LINK_OPEN,
    SIDECAR_LINK_STUCK, /* the log takes nothing: call again later, without reading */
    SIDECAR_LINK_ENDED,
};

struct sidecar_link sidecar_link_of(sidecar_link_writer *write_record, void *owner);

/* With `fd` and `child` set: takes over `setup`, and waits until the sidecar listens. */
MUST_USE bool sidecar_link_begin(struct sidecar_link *link, json_t *setup, struct error *error);

/* Reads once, unless lines are waiting, and logs them. */
enum sidecar_link_state sidecar_link_advance(struct sidecar_link *link);

/* Waits until all that the sidecar has recorded so far is in the log, or cannot be. `id` is a sync's. */
void sidecar_link_catch_up(struct sidecar_link *link, uint64_t id);

/* These do not wait for room. A sync's id is never 0. */
bool sidecar_link_ask_sync(struct sidecar_link *link, uint64_t id);
bool sidecar_link_ask_traffic(struct sidecar_link *link);

/* These three are false if the sidecar does not take the command within a second. The first takes over
 * `fields`. */
bool sidecar_link_send(struct sidecar_link *link, const char *type, json_t *fields);
bool sidecar_link_decide(struct sidecar_link *link, const struct decision *decision);
bool sidecar_link_forget(struct sidecar_link *link);

/* A policy can be long, so this waits for the sidecar to read it. */
MUST_USE bool sidecar_link_reload(struct sidecar_link *link, const struct policy *policy);

/* Tells the sidecar to stop. */
void sidecar_link_hang_up(struct sidecar_link *link);

/* Hangs up, logs the last records, and waits for the child. Safe to repeat. */
struct child_result sidecar_link_end(struct sidecar_link *link);
