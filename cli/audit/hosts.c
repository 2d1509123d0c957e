#include "audit/tally.h"
#include "cli/audit/views.h"
#include "program/message.h"

#include <inttypes.h>
#include <stdio.h>

#define HOST_WIDTH_MAX 48

struct size_text {
    char text[16];
};

static struct size_text size_of(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct size_text result;
    double amount = (double)bytes;
    size_t unit = 0;

    for (; amount >= 1000; unit++)
        amount /= 1024;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0 ? 1 : 0, amount, units[unit]);
    return result;
}

/* A table has the columns for requests only if the log has a request. */
static void print_row(const struct tally_row *row, enum format format, int width, bool has_requests)
{
    char texts[2][4 * KIB];
    struct writer host = WRITER_OVER(texts[0]);
    struct writer cell = WRITER_OVER(texts[1]);

    entry_write_text(&(struct audit_entry){.fields[FIELD_HOST] = slice_of(row->key)}, FIELD_HOST, &host);
    if (format == FORMAT_TABLE) {
        printf("%-*.*s  %7" PRIu64 "  %6" PRIu64 "  %10" PRIu64 "  %4" PRIu64
               "  %9s  %9s  %.10s %.8s  %.10s %.8s",
               width, SLICE_ARGS(writer_result(&host)), row->allowed, row->denied, row->would_deny, row->cut,
               size_of(row->bytes_up).text, size_of(row->bytes_down).text, row->first.text,
               row->first.text + 11, row->last.text, row->last.text + 11);
        if (has_requests)
            printf("  %8" PRIu64 "  %7" PRIu64, row->requests, row->requests_denied);
        putchar('\n');
    } else if (format == FORMAT_CSV) {
        csv_write_text(&cell, writer_result(&host));
        printf("%.*s,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s,%s,%" PRIu64
               ",%" PRIu64 "\r\n",
               SLICE_ARGS(writer_result(&cell)), row->allowed, row->denied, row->would_deny, row->cut,
               row->bytes_up, row->bytes_down, row->first.text, row->last.text, row->requests,
               row->requests_denied);
    } else {
        writer_json_string(&cell, writer_result(&host));
        printf("{\"host\":%.*s,\"allowed\":%" PRIu64 ",\"denied\":%" PRIu64 ",\"would_deny\":%" PRIu64
               ",\"cut\":%" PRIu64 ",\"bytes_up\":%" PRIu64 ",\"bytes_down\":%" PRIu64
               ",\"first\":\"%s\",\"last\":\"%s\",\"requests\":%" PRIu64 ",\"requests_refused\":%" PRIu64 "}",
               SLICE_ARGS(writer_result(&cell)), row->allowed, row->denied, row->would_deny, row->cut,
               row->bytes_up, row->bytes_down, row->first.text, row->last.text, row->requests,
               row->requests_denied);
    }
}

void hosts_print(struct query *query)
{
    enum format format = query->format;
    struct tally tally = {0};
    size_t width = strlen("(all others)");
    bool has_requests = false;

    for (const struct audit_entry *entry; (entry = query_next(query));) {
        struct slice host = entry->fields[FIELD_HOST];
        has_requests |= entry_has(entry, FIELD_EVENT, "request");
        if (tally_takes(entry))
            tally_add(&tally, host.length > 0 ? host : slice_of("(no name)"), entry);
    }
    const struct tally_row **rows = tally_sorted(&tally, tally_by_connections);
    query->matches = tally.count;
    if (tally.rest.key)
        rows[query->matches++] = &tally.rest;
    for (size_t i = 0; i < tally.count; i++) {
        size_t length = strlen(rows[i]->key);
        if (length > width && length <= HOST_WIDTH_MAX)
            width = length;
    }

    if (format == FORMAT_JSON)
        putchar('[');
    else if (format == FORMAT_CSV)
        fputs(
            "host,allowed,denied,would_deny,cut,bytes_up,bytes_down,first,last,requests,requests_refused\r\n",
            stdout);
    else if (query->matches > 0)
        printf("%-*s  ALLOWED  DENIED  WOULD_DENY   CUT       SENT   RECEIVED  FIRST (UTC)          LAST "
               "(UTC)%s\n",
               (int)width, "HOST", has_requests ? "           REQUESTS  REFUSED" : "");
    for (size_t i = 0; i < query->matches; i++) {
        if (format == FORMAT_JSON)
            fputs(i > 0 ? ",\n" : "\n", stdout);
        print_row(rows[i], format, (int)width, has_requests);
    }
    if (format == FORMAT_JSON)
        puts(query->matches > 0 ? "\n]" : "]");
    if (tally.rest.key)
        message("there are too many names to list each: narrow it down with --sandbox, --host or --since");
    free(rows);
    tally_free(&tally);
}
