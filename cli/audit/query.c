#include "base/clock.h"
#include "base/list.h"
#include "cli/audit/views.h"
#include "program/message.h"
#include "system/process.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define BAR_DELAY_MS 200
#define BAR_PAUSE_MS 100
#define BAR_WIDTH 30

static volatile sig_atomic_t is_interrupted;

static void interrupt(int number)
{
    is_interrupted = number;
}

void query_hide_bar(struct query *query)
{
    if (query->has_bar)
        fputs("\r\033[K", stderr);
    query->has_bar = false;
}

static void draw_bar(struct query *query)
{
    const struct reading *reading = &query->reader.reading;
    unsigned long long mib = reading->bytes / MIB;

    fflush(stdout);
    query->has_bar = true;
    if (reading->bytes_in_all == 0 || reading->bytes > reading->bytes_in_all) {
        fprintf(stderr, "\r%llu MiB read\033[K", mib);
        return;
    }
    int done = (int)(BAR_WIDTH * reading->bytes / reading->bytes_in_all);
    fprintf(stderr, "\r[%.*s%*s] %3d%%, %llu MiB\033[K", done, "##############################",
            BAR_WIDTH - done, "", (int)(100 * reading->bytes / reading->bytes_in_all), mib);
}

static bool on_pause(struct log_reader *reader, bool may_wait)
{
    struct query *query = CONTAINER_OF(reader, struct query, reader);
    uint64_t now = clock_ms(CLOCK_MONOTONIC);

    if (may_wait)
        fflush(stdout);
    if (may_wait && reader->follows) {
        query_hide_bar(query);
        query->bar_due_at = now + 1000;
    } else if (now >= query->bar_due_at) {
        query->bar_due_at = now + BAR_PAUSE_MS;
        if (isatty(STDERR_FILENO))
            draw_bar(query);
    }
    return !is_interrupted && !ferror(stdout);
}

const struct audit_entry *query_next(struct query *query)
{
    if (!query->reader.on_pause) {
        query->reader.on_pause = on_pause;
        query->bar_due_at = clock_ms(CLOCK_MONOTONIC) + BAR_DELAY_MS;
        process_raise_descriptor_limit();
        if (query->reader.follows) /* Ctrl-C is how that ends, and the totals must still be printed */
            sigaction(
                SIGINT,
                &(struct sigaction){.sa_handler = interrupt, .sa_flags = (int)SA_RESETHAND | SA_RESTART},
                NULL);
    }
    for (const struct audit_entry *entry; (entry = log_reader_next(&query->reader));) {
        bool is_pruned = entry_has(entry, FIELD_EVENT, "pruned");
        if ((is_pruned || entry->fields[FIELD_LOST].length > 0) &&
            filter_matches_list(&query->filter, FILTER_SANDBOX, entry)) {
            query->lost += entry_number(entry, FIELD_LOST);
            if (is_pruned)
                query->pruned++;
        }
        if (filter_matches(&query->filter, entry))
            return entry;
    }
    query_hide_bar(query);
    return NULL;
}

static void print_count(uint64_t count, const char *one, const char *several, const char *more)
{
    if (count > 0)
        message("%llu %s%s", (unsigned long long)count, count == 1 ? one : several, more);
}

bool query_finish(struct query *query)
{
    const struct reading *reading = &query->reader.reading;
    bool has_a_record = reading->records + reading->outside > 0;

    fflush(stdout);
    if (reading->records > 0)
        message("read %llu record%s in %llu log%s, from %.10s %.8s to %.10s %.8s UTC%s",
                (unsigned long long)reading->records, reading->records == 1 ? "" : "s",
                (unsigned long long)reading->files, reading->files == 1 ? "" : "s", reading->first.text,
                reading->first.text + 11, reading->last.text, reading->last.text + 11,
                query->matches ? "" : ". There is nothing to show");
    else if (reading->failures == 0)
        message("there is no record%s",
                query->reader.since.text[0] || query->reader.until.text[0] ? " in that period" : "");
    print_count(reading->torn, "torn line was skipped, at ", "torn lines were skipped, the first at ",
                reading->first_torn);
    print_count(reading->foreign, "line that is no record was", "lines that are no records were",
                has_a_record ? " skipped"
                             : " skipped. An audit log is JSON Lines in ASCII, plain or gzipped");
    print_count(reading->newer, "record of a newer format was", "records of a newer format were",
                " skipped: upgrade Postern");
    print_count(query->lost, "record is", "records are", " missing, as the log's `gap` records say");
    print_count(query->pruned, "part of a log was", "parts of logs were",
                " removed for the size cap, as the `pruned` records say");
    log_reader_close(&query->reader);
    return reading->failures == 0 && reading->newer == 0 &&
           (has_a_record || reading->foreign + reading->torn == 0);
}
