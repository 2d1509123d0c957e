/* What a sidecar tells its gateway besides its requests: facts about its sandbox, and a bounded digest of its
 * log. */
#pragma once

#include "audit/entry.h"
#include "base/string_list.h"
#include "policy/policy.h"

#define SUMMARY_REFUSALS_MAX 20        /* that are sent one by one */
#define SUMMARY_COUNTS_MAX 64          /* with a host, for refusals; twice that with the others */
#define SUMMARY_OTHER_HOSTS "(others)" /* the host of the few counts beyond that */
#define SUMMARY_RECORDS_MAX 256
#define SUMMARY_OPEN_MAX 32
#define SUMMARY_LINES_MAX 32 /* of labels, and of the policy */
#define SUMMARY_TEXT_MAX 600

/* The fields of a record that travel, and then FIELD_COUNT. */
extern const enum field summary_fields[];

/* All zeros is empty. */
struct summary_records {
    json_t *refusals;
    json_t *counts; /* records with `times`, by all else that they say */
};

void summary_note(struct summary_records *records, struct slice line);

/* Gives them as one array, and leaves none. NULL if there were none. */
json_t *summary_take(struct summary_records *records);

/* What is not known is NULL. */
struct summary_facts {
    const char *launched_by;
    const char *image;
    struct string_list labels;
    const char *base_digest; /* of the gateway's base policy, as it was fetched */
    bool is_launched;        /* by Postern, which can then end it */
};

/* NULL when memory runs out. */
json_t *summary_facts_json(const struct summary_facts *facts);
json_t *summary_policy_lines(const struct policy *policy);
