#include "sandbox/summary.h"

#include "common/message.h"
#include "policy/hostname.h"
#include "policy/reason.h"
#include "sandbox/keep.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define ROWS_MAX 10

struct row {
    json_t *first;
    unsigned long count;
};

struct summary {
    struct row rows[ROWS_MAX];
    size_t row_count;
    unsigned long total;
};

off_t summary_position(const json_t *record)
{
    struct stat status;

    return stat(json_text(record, "audit"), &status) == 0 ? status.st_size : 0;
}

static bool is_same_case(const json_t *one, const json_t *other)
{
    return strcmp(json_text(one, "host"), json_text(other, "host")) == 0 &&
           strcmp(json_text(one, "reason"), json_text(other, "reason")) == 0 &&
           json_number_at(one, "port") == json_number_at(other, "port");
}

/* A client that opens a connection and thinks better of it has not been refused anything. */
static void count(struct summary *summary, json_t *entry, const char *instance)
{
    size_t i = 0;

    if (strcmp(json_text(entry, "instance"), instance) != 0 ||
        strcmp(json_text(entry, "event"), "egress") != 0 ||
        strcmp(json_text(entry, "reason"), reason_facts(REASON_CLIENT_CLOSED)->word) == 0 ||
        strcmp(json_text(entry, "reason"), reason_facts(REASON_SHUTTING_DOWN)->word) == 0)
        return;
    summary->total++;
    while (i < summary->row_count && !is_same_case(summary->rows[i].first, entry))
        i++;
    if (i == ROWS_MAX)
        return;
    if (i == summary->row_count)
        summary->rows[summary->row_count++].first = json_incref(entry);
    summary->rows[i].count++;
}

/* Requests and grants end with their sandbox, so they are of use only while it lasts. */
static const char *explain(const json_t *entry, bool lasts)
{
    enum reason reason = REASON_NONE + 1;
    struct hostname name;

    while (reason < REASON_COUNT && strcmp(reason_facts(reason)->word, json_text(entry, "reason")) != 0)
        reason++;
    if (reason == REASON_COUNT)
        return "see the log";
    const char *cause =
        json_text(entry, "detail")[0] ? json_text(entry, "detail") : reason_facts(reason)->cause;
    bool is_name = hostname_parse(slice_of(json_text(entry, "host")), &name) == HOSTNAME_VALID;

    if (reason == REASON_NOT_ALLOWED && lasts && json_text(entry, "request_id")[0])
        return keep_format("to allow it: postern approve %.8s", json_text(entry, "request_id"));
    if (reason == REASON_DENIED_BY_USER && lasts)
        return keep_format("to be asked again: postern revoke %s %s", json_text(entry, "sandbox"), name.text);
    if (reason == REASON_NOT_ALLOWED && is_name)
        return keep_format("to allow it: --allow %s", name.text);
    if (reason == REASON_ISOLATED && is_name)
        return keep_format("to allow it: --mode allowlist --allow %s", name.text);
    if (reason == REASON_DENIED_BY_RULE)
        return keep_format("deny_domains has %s", json_text(entry, "rule"));
    if (reason == REASON_PRIVATE_ADDRESS)
        return keep_format("%s (%s)", cause, json_text(entry, "address"));
    return cause;
}

static void print_row(const struct row *row, bool lasts)
{
    const char *host = json_text(row->first, "host");
    json_int_t port = json_number_at(row->first, "port");

    message_from(host[0] ? keep_format("  %s:%lld", host, port) : "  (no name)", "%s%s; %s",
                 json_text(row->first, "reason"),
                 row->count > 1 ? keep_format(", %lu times", row->count) : "", explain(row->first, lasts));
}

void summary_print(const json_t *record, off_t position, bool lasts)
{
    FILE *log = fopen(json_text(record, "audit"), "re");
    struct summary summary = {0};
    char line[8 * KIB];

    if (!log)
        return;
    fseeko(log, position, SEEK_SET);
    while (fgets(line, sizeof line, log)) {
        json_t *entry = strstr(line, "\"decision\":\"deny\"") ? json_loads(line, 0, NULL) : NULL;
        count(&summary, entry, json_text(record, "instance"));
        json_decref(entry);
    }
    fclose(log);
    if (summary.total == 0)
        return;

    message("%lu connection%s refused or failed:", summary.total, summary.total == 1 ? " was" : "s were");
    for (size_t i = 0; i < summary.row_count; i++) {
        print_row(&summary.rows[i], lasts);
        summary.total -= summary.rows[i].count;
        json_decref(summary.rows[i].first);
    }
    message_from(summary.total ? keep_format("  %lu more are in the log", summary.total) : "  the log", "%s",
                 json_text(record, "audit"));
}
