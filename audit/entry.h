/* One record as it is read back. A JSON library would allocate for every key and value. */
#pragma once

#include "base/writer.h"
#include "policy/reason.h"

/* Those that some reader looks at, the commonest first. */
enum field {
    FIELD_V,
    FIELD_TIME,
    FIELD_EVENT,
    FIELD_SANDBOX,
    FIELD_INSTANCE,
    FIELD_CONN,
    FIELD_HOST,
    FIELD_PORT,
    FIELD_DECISION,
    FIELD_METHOD,
    FIELD_ADDRESS,
    FIELD_RULE,
    FIELD_BYTES_UP,
    FIELD_BYTES_DOWN,
    FIELD_REASON,
    FIELD_DETAIL,
    FIELD_REQUEST_ID,
    FIELD_GRANT,
    FIELD_WOULD_DENY,
    FIELD_SERVICE,
    FIELD_ECH,
    FIELD_TARGET,
    FIELD_SNI,
    FIELD_HTTP_HOST,
    FIELD_DECIDED_BY,
    FIELD_DIGEST,
    FIELD_LOST,
    FIELD_FILE,
    FIELD_PROGRAM,
    FIELD_ARGUMENTS,
    FIELD_STATUS,
    FIELD_OPERATION,
    FIELD_PATH,
    FIELD_ENDED_BY,
    FIELD_KIND,
    FIELD_SECRET,
    FIELD_MISPLACED_SECRET,
    FIELD_INSPECTED,
    FIELD_TRANSPARENT,
    FIELD_HOST_PORT,
    FIELD_TIMES, /* only in a gateway's own logs of summaries */
    FIELD_COUNT
};

/* Its slices point into the line, and are printable ASCII. */
struct audit_entry {
    struct slice json;
    struct slice fields[FIELD_COUNT]; /* a string without its quotes, but with its escapes; empty if absent */
};

enum entry_status {
    ENTRY_WHOLE,
    ENTRY_AFTER_A_TORN_ONE, /* whole too */
    ENTRY_TORN,
    ENTRY_FOREIGN,
    ENTRY_NEWER,
    ENTRY_BLANK,
};

/* Whatever stands in front of the record, such as Docker's timestamp, is passed over. */
enum entry_status entry_parse(struct slice line, struct audit_entry *entry);

const char *entry_field_name(enum field field);

bool entry_has(const struct audit_entry *entry, enum field field, const char *value);

/* 0 if it is absent or is no count. */
uint64_t entry_number(const struct audit_entry *entry, enum field field);

/* With \" and \\ undone. Other escapes stay, so it is still safe for a terminal. */
void entry_write_text(const struct audit_entry *entry, enum field field, struct writer *writer);

/* Whether it has this decision, `allow` or `deny`, about a connection, a request, a command or a file. */
bool entry_decides(const struct audit_entry *entry, const char *decision);

/* Whether it is of a connection or a request that was allowed, and that the policy has then ended. */
bool entry_is_cut(const struct audit_entry *entry);

/* Whether it was refused, cut short by the policy, or let through only by learning; or it is a freeze. */
bool entry_is_denied(const struct audit_entry *entry);

/* Whether it is of a connection's start, a request, a refusal of any kind, or a gap in the log. */
bool entry_is_activity(const struct audit_entry *entry);
