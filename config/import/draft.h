/*
 * A policy that is being made from another tool's file. It never allows more than it is told to: what it
 * cannot allow exactly is left out, and what it cannot deny exactly is denied more widely. Both get a note.
 */
#pragma once

#include "config/config.h"
#include "policy/policy.h"

struct draft {
    const char *role; /* which of the source's clients the sandbox is; may be NULL */
    struct policy policy;
    struct problems notes;    /* what was not carried over */
    struct problems mistakes; /* with any, there is no policy */

    /* Denials that no rule can hold. They keep out what is allowed after them. */
    bool denies_all;
    struct ruleset denied_top_domains;
    bool is_port_denied[UINT16_MAX + 1];

    size_t allowed_before_a_denial; /* how many of the allow rules came before the last one */
};

/* One entry of the source: a host, or "*.name", in Postern's meaning. */
struct draft_entry {
    struct slice host;
    uint16_t port;        /* 0 for any */
    struct slice written; /* for notes */
    struct place place;
};

/* For HOST or HOST:PORT. */
struct draft_entry draft_entry_of(struct slice written, struct place place);

/* Call them in the order in which the source decides. */
void draft_allow(struct draft *draft, struct draft_entry entry);
void draft_deny(struct draft *draft, struct draft_entry entry);

void draft_leave_out(struct draft *draft, struct slice written, struct place place, const char *cause);

/* Notes where a denial overrides what the source would allow first. */
void draft_finish(struct draft *draft);

/* For the sources that are YAML or JSON. Unknown keys become notes, and "$NAME" is plain text. */
struct config draft_config(struct draft *draft);
config_unknown_key_handler draft_note_unknown_key;

void draft_free(struct draft *draft);
