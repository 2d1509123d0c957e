/*
 * The gateway's SQLite file and its transactions. After a failure nothing more runs until the transaction has
 * ended, so a caller checks once, at the commit. All SQL is in this folder, and all JSON that its functions
 * return is the caller's to free.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "policy/grant_table.h"

#define HOUR_MS ((json_int_t)3600 * 1000)
#define DAY_MS (24 * HOUR_MS)

#define DATABASE_FORMAT_VERSION 3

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
    DURABILITY_NORMAL, /* a commit survives a crash */
    DURABILITY_FULL,   /* and also a power cut */
};

void database_begin(struct database *database, enum durability durability);

/* On failure it rolls back, and `failure` has the cause. */
MUST_USE bool database_commit(struct database *database);

/*
 * The rest is for the tables' files. `sql` must be a literal, as its address finds the prepared statement.
 * Each :name in it is that member of `values`, or NULL. `values` is taken over.
 */
json_t *database_rows(struct database *database, const char *sql, json_t *values);
json_t *database_row(struct database *database, const char *sql, json_t *values); /* the first, or NULL */
bool database_run(struct database *database, const char *sql, json_t *values);    /* whether a row changed */

/* For a statement that gives one value. Without a row they return 0 and "". */
json_int_t database_number(struct database *database, const char *sql, json_t *values);
struct request_id database_id(struct database *database, const char *sql, json_t *values);

/* SQLite gives 0 and 1. Makes that column of each row a JSON boolean, and returns `rows`. */
json_t *database_with_boolean(json_t *rows, const char *column);
