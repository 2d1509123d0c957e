/* The ways in which `postern audit` and `check --replay` show records. Each reads the log to its end. */
#pragma once

#include "audit/filter.h"
#include "audit/log_reader.h"
#include "policy/policy.h"

enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_CSV,
};

struct query {
    struct log_reader reader;
    struct filter filter;
    enum format format;
    bool wants_all;

    /* Of the sandboxes that are wanted. */
    uint64_t matches;
    uint64_t lost;
    uint64_t pruned;
    uint64_t bar_due_at;
    bool has_bar;
};

/* The next record that the filter wants, or NULL. A terminal gets a progress bar meanwhile. */
const struct audit_entry *query_next(struct query *query);

/* Before anything is printed. */
void query_hide_bar(struct query *query);

/* Says what period was covered, and what was missing or skipped. Returns whether the logs could be read. */
bool query_finish(struct query *query);

void records_print(struct query *query);
void hosts_print(struct query *query);

/* False if it could not cover everything. */
bool suggestion_print(struct query *query);

/* Returns whether the policy denies something that got through. */
bool replay_print(struct query *query, const struct policy *policy);

/* Writes a quoted cell that a spreadsheet reads as text, after a comma unless it is the first. */
void csv_write_text(struct writer *line, struct slice text);
