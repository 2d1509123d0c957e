/*
 * The channel's end in a supervisor, or in DeerFlow's adapter: it sets the sidecar up, and writes its records
 * to the audit log.
 */
#pragma once

#include "sandbox/log/log_writer.h"
#include "system/child.h"
#include "system/lines.h"

struct sidecar_link {
    int fd; /* -1 while there is no sidecar */
    struct child child;
    struct log_writer log;
    struct lines input;
    uint64_t taken;   /* bytes of its output that have been dealt with */
    uint64_t synced;  /* the last sync that it has answered */
    json_t *listens;  /* the addresses in its `publish` records */
    json_t *requests; /* its latest list, until someone takes it */
    bool has_started;

    /* May be NULL. It also sees the records that a flood keeps out of the log. */
    void (*on_record)(void *listener, const json_t *record);
    void *listener;
};

enum sidecar_link_state {
    SIDECAR_LINK_OPEN,
    SIDECAR_LINK_STUCK, /* the log takes nothing: call again later, without reading */
    SIDECAR_LINK_ENDED,
};

struct sidecar_link sidecar_link_of(struct log_writer log);

/* The setup message, for the backend to complete. The relay has a token, and no ports yet. */
json_t *sidecar_link_setup(const struct spec *spec, const char *token);
void sidecar_link_add_port(json_t *setup, const char *listen, uint16_t inside);

/* With `fd` and `child` set: takes over `setup`, and waits until the sidecar listens. Says why it fails. */
MUST_USE bool sidecar_link_begin(struct sidecar_link *link, json_t *setup);

/* Reads once, unless lines are waiting, and logs them. */
enum sidecar_link_state sidecar_link_advance(struct sidecar_link *link);

bool sidecar_link_ask_sync(struct sidecar_link *link, uint64_t id);

/* Takes over `fields`. False if the sidecar does not take it within a second. */
bool sidecar_link_order(struct sidecar_link *link, const char *type, json_t *fields);

/* A policy can be long, so this waits for the sidecar to read it. */
MUST_USE bool sidecar_link_reload(struct sidecar_link *link, const struct policy *policy);

/* Tells the sidecar to stop. */
void sidecar_link_hang_up(struct sidecar_link *link);

/* Hangs up, logs the last records, and waits for the child. Safe to repeat. */
struct child_result sidecar_link_end(struct sidecar_link *link);
