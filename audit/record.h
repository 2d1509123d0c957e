/* One line of the audit log: a JSON object in ASCII. docs/audit.md describes the fields. */
#pragma once

#include "base/random_id.h"
#include "base/writer.h"

#include <time.h>

#define AUDIT_FORMAT_VERSION 1

/* No more than PIPE_BUF, so that a pipe takes a line whole or not at all. */
#define AUDIT_LINE_MAX 4096

/* A longer value is cut. With it, a record always has room for two values from the peer. */
#define AUDIT_VALUE_MAX 255

#define SANDBOX_ID_MAX 128

struct audit_identity {
    char sandbox[SANDBOX_ID_MAX + 1];
    struct random_id instance;
};

struct audit_record {
    struct writer writer;
    char line[AUDIT_LINE_MAX];
};

void audit_record_begin(struct audit_record *record, const struct audit_identity *identity,
                        struct timespec time, const char *event);

void audit_record_bytes(struct audit_record *record, const char *key, struct slice value);

/*
 * The last field, which gets all the room that is left. If that is too little, the record is marked
 * `truncated`.
 */
void audit_record_rest(struct audit_record *record, const char *key, struct slice value);

void audit_record_text(struct audit_record *record, const char *key, const char *value);
void audit_record_number(struct audit_record *record, const char *key, uint64_t value);
void audit_record_true(struct audit_record *record, const char *key);

/* The whole line, with its newline. It points into the record. */
struct slice audit_record_end(struct audit_record *record);
