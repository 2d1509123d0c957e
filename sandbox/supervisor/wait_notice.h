/* Tells whoever runs a command that a connection waits for them, and where to decide. */
#pragma once

#include "policy/grant_table.h"
#include "sandbox/spec.h"

/* All zeros to start with. */
struct wait_notice {
    char page[KIB]; /* the link of this user's own gateway; empty for another */
    uint64_t minute_began_at;
    unsigned told_in_minute;
};

/*
 * Finds the next request in `now`, from index `next` on, that has begun to wait. Both lists are the
 * sidecar's, and `before` may be NULL. It finds few in a minute, so that a sandbox cannot flood the terminal.
 */
bool wait_notice_find(struct wait_notice *notice, const json_t *before, const json_t *now, size_t *next,
                      struct grant_entry *request);

/* Whether any request of such a list waits. */
bool wait_notice_has_any(const json_t *requests);

/* For a `run` whose command has no terminal. The supervisor has its standard error. */
void wait_notice_tell(const struct wait_notice *notice, const struct spec *spec,
                      const struct grant_entry *request);

struct wait_words {
    char text[HOSTNAME_MAX + sizeof(struct request_line) + 160];
};

/* For others, who may be a model: it has no link. */
struct wait_words wait_notice_words(const struct spec *spec, const struct grant_entry *request);

/* For the person at a command's terminal. */
struct wait_words wait_notice_for_terminal(const struct spec *spec, const struct grant_entry *request);
