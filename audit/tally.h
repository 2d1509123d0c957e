/* Counts for each host, in bounded memory: a sandbox can make up as many names as it likes. */
#pragma once

#include "audit/entry.h"
#include "audit/timestamp.h"

#define TALLY_KEY_MAX 600 /* a longer one is cut */

struct tally_row {
    const char *key; /* stored right after this struct */
    uint64_t allowed;
    uint64_t denied;
    uint64_t would_deny;      /* among the allowed */
    uint64_t cut;             /* among the allowed: ended by the policy */
    uint64_t temporary;       /* among the allowed: by a temporary grant */
    uint64_t requests;        /* single ones, in the allowed connections; the next three are among them */
    uint64_t requests_denied; /* or cut */
    uint64_t requests_would_deny;
    uint64_t requests_temporary; /* sent by a grant for a while, or for once */
    uint64_t bytes_up;
    uint64_t bytes_down;
    const char *remark; /* the last denial's reason, unless the caller has a use for it */
    bool has_other_reasons;
    struct timestamp first;
    struct timestamp last;
};

/* All zeros is empty. Denied names have a share of their own, so they cannot crowd out the allowed. */
struct tally {
    void *tree;
    size_t count;
    size_t bytes[2];
    struct tally_row rest; /* for the keys that found no room; it has no key until then */
};

/* Counts an `egress`, `request` or `close` record under this key, and returns the row. */
struct tally_row *tally_add(struct tally *tally, struct slice key, const struct audit_entry *entry);

/* The same for so many records that differ only in their time and bytes, which it leaves out. */
struct tally_row *tally_add_many(struct tally *tally, struct slice key, const struct audit_entry *entry,
                                 uint64_t times);

/* The same in a row of the caller's. */
void tally_count(struct tally_row *row, const struct audit_entry *entry, uint64_t times);

/* Whether tally_add takes it, under its host. */
bool tally_takes(const struct audit_entry *entry);

/* What `--denied` counts. */
uint64_t tally_denials(const struct tally_row *row);

typedef int tally_order(const struct tally_row *one, const struct tally_row *other);
tally_order tally_by_key;
tally_order tally_by_connections;
tally_order tally_by_denials;

/* The rows but `rest`, and then NULL. The caller frees the array. */
const struct tally_row **tally_sorted(const struct tally *tally, tally_order *order);

void tally_free(struct tally *tally);
