/*
 * Which audit records a sidecar may write. It faces hostile bytes, so whoever keeps its log does not trust
 * it. It may report on its own connections. It may confirm a command that it was given, once. It may not
 * speak for the supervisor, for a person, or for another sandbox.
 */
#pragma once

#include "audit/record.h"
#include "base/json.h"
#include "policy/grant_table.h"

/* Set `identity`, and leave the rest zero. Add to a count for each command that calls for such a record. */
struct record_filter {
    struct audit_identity identity;
    bool has_started;
    bool has_stopped; /* so the sidecar has sent all of its records */
    size_t publishes_due;
    size_t reloads_due;
    size_t voids_due;
    json_t *approvals_due; /* a count for each decision */
};

void record_filter_expect_approval(struct record_filter *filter, const struct decision *decision);

/* `record` must have been parsed with JSON_REJECT_DUPLICATES. It changes nothing. */
MUST_USE bool record_filter_permits(const struct record_filter *filter, json_t *record);

/* For a permitted record, once it is in the log. */
void record_filter_count(struct record_filter *filter, const json_t *record);

void record_filter_free(struct record_filter *filter);
