/* Keeps the records of sidecars' summaries as an audit log, in parts, of which the oldest go first. */
#pragma once

#include "audit/record.h"
#include "base/json.h"

#define SUMMARY_LOG_PART_BYTES (16 * MIB)
#define SUMMARY_LOG_PARTS 32

/* Set the first, and leave the rest zero. */
struct summary_log {
    const char *folder;
    long long part; /* the one that is written; 0 until that is known */
};

/* Whether the API's `records` are well formed. */
bool summary_log_accepts(const json_t *records);

/* Whose they are comes from `sandbox`, a row of that table, and not from them. False with errno set. */
MUST_USE bool summary_log_append(struct summary_log *log, const json_t *sandbox, const json_t *records,
                                 int64_t now_ms);
