#include "cli/audit/views.h"
#include "cli/output.h"

#include <stdio.h>

#define LINE_SIZE (48 * KIB) /* for the longest line that the reader gives, with every quote doubled */

static const enum field csv_columns[] = {
    FIELD_TIME,       FIELD_EVENT,      FIELD_SANDBOX,    FIELD_INSTANCE, FIELD_DECISION,   FIELD_REASON,
    FIELD_WOULD_DENY, FIELD_METHOD,     FIELD_HOST,       FIELD_PORT,     FIELD_ADDRESS,    FIELD_RULE,
    FIELD_SERVICE,    FIELD_REQUEST_ID, FIELD_DECIDED_BY, FIELD_BYTES_UP, FIELD_BYTES_DOWN, FIELD_LOST,
    FIELD_TARGET,     FIELD_SNI,        FIELD_HTTP_HOST,  FIELD_DETAIL,   FIELD_PROGRAM,    FIELD_ARGUMENTS,
    FIELD_STATUS,     FIELD_OPERATION,  FIELD_PATH,       FIELD_KIND,     FIELD_SECRET};

/* An ordinary end says nothing new, and many clients end a connection that they no longer need with a reset.
 */
static bool is_routine(const struct audit_entry *entry)
{
    if (entry_has(entry, FIELD_REASON, "connection_reset") && entry_has(entry, FIELD_ENDED_BY, "client"))
        return true;
    if (entry_has(entry, FIELD_EVENT, "close") || entry_has(entry, FIELD_EVENT, "exec_end"))
        return entry->fields[FIELD_REASON].length == 0;
    return entry_has(entry, FIELD_EVENT, "start") || entry_has(entry, FIELD_EVENT, "launch") ||
           entry_has(entry, FIELD_EVENT, "stop") || entry_has(entry, FIELD_EVENT, "probe") ||
           entry_has(entry, FIELD_EVENT, "publish") || entry_has(entry, FIELD_EVENT, "link");
}

static void write_csv(const struct audit_entry *entry, struct writer *line)
{
    static char text[LINE_SIZE / 2];

    for (size_t i = 0; i < COUNT_OF(csv_columns); i++) {
        enum field field = csv_columns[i];
        struct slice raw = entry->fields[field];
        struct writer cell = WRITER_OVER(text);
        bool is_count = field == FIELD_PORT || field == FIELD_BYTES_UP || field == FIELD_BYTES_DOWN ||
                        field == FIELD_LOST || field == FIELD_STATUS;

        if ((is_count && slice_span(raw, "0123456789") == raw.length) ||
            (field == FIELD_WOULD_DENY && slice_equals(raw, "true"))) {
            writer_char(line, ',');
            writer_slice(line, raw);
            continue;
        }
        entry_write_text(entry, field, &cell);
        csv_write_text(line, writer_result(&cell));
    }
    writer_text(line, "\r\n");
}

static void pad(struct writer *line, size_t start, size_t width)
{
    size_t used = line->length - start;

    writer_slice(line, slice_first(slice_of("                                        "),
                                   used < width ? width - used + 2 : 2));
}

static const char *colour_of(const struct audit_entry *entry)
{
    if (entry_decides(entry, "allow") && !entry_is_cut(entry))
        return entry_has(entry, FIELD_WOULD_DENY, "true") ? "\033[33m" : "\033[32m"; /* yellow, green */
    return entry_is_denied(entry) ? "\033[31m" : "\033[1m";                          /* red, bold */
}

static void write_outcome(const struct audit_entry *entry, struct writer *line, bool has_colour)
{
    bool is_allowed = entry_decides(entry, "allow");

    writer_text(line, has_colour ? colour_of(entry) : "");
    size_t start = line->length;
    if (is_allowed && entry_has(entry, FIELD_WOULD_DENY, "true"))
        writer_text(line, "would_deny");
    else if (entry_is_cut(entry) ||
             (entry_has(entry, FIELD_EVENT, "close") && entry->fields[FIELD_REASON].length > 0))
        writer_text(line, "cut");
    else
        entry_write_text(entry, is_allowed || entry_decides(entry, "deny") ? FIELD_DECISION : FIELD_EVENT,
                         line);
    pad(line, start, 10);
    writer_text(line, has_colour ? "\033[0m" : "");
}

static void write_why(const struct audit_entry *entry, struct writer *line)
{
    static const struct {
        const char *label;
        enum field field;
    } parts[] = {{"", FIELD_REASON},          {"rule ", FIELD_RULE},
                 {"service ", FIELD_SERVICE}, {"secret ", FIELD_SECRET},
                 {"", FIELD_GRANT},           {"SNI ", FIELD_SNI},
                 {"Host ", FIELD_HTTP_HOST},  {"by ", FIELD_DECIDED_BY},
                 {"sent ", FIELD_BYTES_UP},   {"received ", FIELD_BYTES_DOWN},
                 {"lost ", FIELD_LOST},       {"", FIELD_FILE},
                 {"", FIELD_DIGEST},          {"status ", FIELD_STATUS},
                 {"", FIELD_DETAIL}};
    size_t start = line->length;

    if (entry_has(entry, FIELD_EVENT, "approval"))
        entry_write_text(entry, FIELD_DECISION, line);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (entry->fields[parts[i].field].length == 0)
            continue;
        writer_text(line, line->length > start ? ", " : "");
        writer_text(line, parts[i].label);
        entry_write_text(entry, parts[i].field, line);
    }
    if (entry_has(entry, FIELD_REASON, "private_address") && entry->fields[FIELD_ADDRESS].length > 0)
        writer_format(line, " (%.*s)", SLICE_ARGS(entry->fields[FIELD_ADDRESS]));
    while (line->data[line->length - 1] == ' ')
        line->length--;
}

static void write_subject(const struct audit_entry *entry, struct writer *line)
{
    static const struct {
        const char *before;
        enum field field;
    } parts[] = {{"", FIELD_HOST},         {"", FIELD_TARGET},     {":", FIELD_PORT},
                 {"exec ", FIELD_PROGRAM}, {" ", FIELD_ARGUMENTS}, {"", FIELD_OPERATION}};
    bool is_of_one_request =
        entry->fields[FIELD_METHOD].length > 0 &&
        (entry_has(entry, FIELD_EVENT, "request") || entry_has(entry, FIELD_EVENT, "approval"));

    writer_text(line, entry_has(entry, FIELD_EVENT, "ingress") ? "(inbound)" : "");
    if (is_of_one_request) {
        entry_write_text(entry, FIELD_METHOD, line);
        writer_char(line, ' ');
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        writer_text(line, entry->fields[parts[i].field].length > 0 ? parts[i].before : "");
        entry_write_text(entry, parts[i].field, line);
    }
    writer_text(line, entry->fields[FIELD_PATH].length > 0 && !is_of_one_request ? " " : "");
    entry_write_text(entry, FIELD_PATH, line);
}

/* The widths are fixed, as the rows go out before the widest is known. */
static void write_row(const struct audit_entry *entry, struct writer *line, bool has_colour)
{
    writer_slice(line, slice_first(entry->fields[FIELD_TIME], 19));
    line->data[10] = ' ';
    writer_text(line, "  ");
    size_t start = line->length;
    entry_write_text(entry, FIELD_SANDBOX, line);
    pad(line, start, 12);
    write_outcome(entry, line, has_colour);

    start = line->length;
    write_subject(entry, line);
    pad(line, start, 32);
    write_why(entry, line);
    writer_char(line, '\n');
}

void records_print(struct query *query)
{
    static char text[LINE_SIZE];
    bool is_array = query->format == FORMAT_JSON && !query->reader.follows;
    bool has_colour = output_has_colour();

    fputs(is_array ? "[" : "", stdout);
    for (size_t i = 0; query->format == FORMAT_CSV && i < COUNT_OF(csv_columns); i++)
        printf("%s%s", entry_field_name(csv_columns[i]), i + 1 < COUNT_OF(csv_columns) ? "," : "\r\n");
    for (const struct audit_entry *entry; (entry = query_next(query));) {
        struct writer line = WRITER_OVER(text);

        if (!query->wants_all && is_routine(entry))
            continue;
        query_hide_bar(query);
        if (query->matches++ == 0 && query->format == FORMAT_TABLE)
            printf("%-21s%-14s%-12s%-34s%s\n", "TIME (UTC)", "SANDBOX", "OUTCOME", "WHAT", "WHY");
        if (query->format == FORMAT_TABLE) {
            write_row(entry, &line, has_colour);
        } else if (query->format == FORMAT_CSV) {
            write_csv(entry, &line);
        } else if (is_array) {
            writer_text(&line, query->matches > 1 ? ",\n" : "\n");
            writer_slice(&line, entry->json);
        } else {
            writer_slice(&line, entry->json);
            writer_char(&line, '\n');
        }
        fwrite(line.data, 1, line.length, stdout);
    }
    if (is_array)
        puts(query->matches > 0 ? "\n]" : "]");
}
