/*
 * The gateway's SQLite file: its schema, its transactions, and statements that take and give JSON. After a
 * failure nothing more runs until the transaction has ended, so a caller checks once, at the commit.
 */
#pragma once

#include "base/error.h"
#include "base/macros.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define DATABASE_FORMAT_VERSION 2

struct database {
    struct sqlite3 *handle;
    uint64_t clock_offset;
    json_int_t now; /* now() in SQL: milliseconds since 1970, fixed for each transaction */
    char failure[160];
    struct statement {
        const char *sql;
        struct sqlite3_stmt *prepared;
    } statements[64];
};

/* Makes the file if it is missing, and never changes one that it refuses. */
MUST_USE bool database_open(struct database *database, const char *path, struct error *error);
void database_close(struct database *database);

enum durability {
    OUTLASTS_A_CRASH,
    OUTLASTS_A_POWER_CUT,
};

void database_begin(struct database *database, enum durability durability);

/* On failure it rolls back, and `failure` has the cause. */
MUST_USE bool database_commit(struct database *database);

/*
 * `sql` must be a literal, as its address finds the prepared statement. Each :name in it is that member of
 * `values`, or NULL. The results are the caller's: an array of objects; the first object, or NULL; the count
 * of rows changed.
 */
json_t *database_rows(struct database *database, const char *sql, const json_t *values);
json_t *database_row(struct database *database, const char *sql, const json_t *values);
int database_run(struct database *database, const char *sql, const json_t *values);
