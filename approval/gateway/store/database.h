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

#define DATABASE_FORMAT_VERSION 4

struct database {
    struct sqlite3 *handle;
    uint64_t clock_offset;
    json_int_t now; /* now() in SQL: milliseconds since 1970, fixed for each transaction */
    char failure[160];
    struct statement {
        const char *sql;
        struct sqlite3_stmt *prepared;
    } statements[96];
};

/* Which rows of a list are wanted. */
struct listing {
    const char *owner;  /* NULL for anyone's */
    const char *search; /* a part of what a row shows, in any case; may be empty */
    uint64_t limit;
    uint64_t offset;
};

/* Makes the file if it is missing, and never changes one that it refuses. */
MUST_USE bool database_open(struct database *database, const char *path, struct error *error);
void database_close(struct database *database);

/* Copies a database as it is at one moment, also while a gateway uses it. `to` must not exist. */
MUST_USE bool database_back_up(const char *path, const char *to, struct error *error);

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

#define SQL_TIME(column) "strftime('%Y-%m-%dT%H:%M:%fZ', " column " / 1000.0, 'unixepoch') AS " column

/* A NULL :owner is anyone. */
#define SQL_IS_OWNERS "coalesce(owner = :owner, 1)"

/* For a statement that gives one value. Without a row they return 0 and "". */
json_int_t database_number(struct database *database, const char *sql, json_t *values);
struct request_id database_id(struct database *database, const char *sql, json_t *values);

/* Parses that column of each row, which holds JSON or NULL, and returns `rows`. */
json_t *database_with_json(json_t *rows, const char *column);

/* SQLite gives 0 and 1. Makes that column of each row a JSON boolean, and returns `rows`. */
json_t *database_with_boolean(json_t *rows, const char *column);
