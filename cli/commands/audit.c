#include "base/clock.h"
#include "cli/audit/views.h"
#include "cli/commands.h"
#include "launcher/removal.h"
#include "program/flags.h"
#include "program/message.h"
#include "sandbox/log/log_store.h"
#include "system/state_folder.h"

#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIPE_TIMEOUT_MS 2000

static const char help[] =
    "[FILE|FOLDER|-]... [OPTIONS]\n"
    "\n"
    "Shows what your sandboxes tried, and what was stopped. By default it reads the logs in the state\n"
    "folder. It also reads files, plain or gzipped, and standard input. Lines that are not audit records\n"
    "are skipped.\n"
    "\n"
    "  --denied         only what was refused, was cut off, or passed only because learning was on\n"
    "  --sandbox NAME   only this sandbox; may be repeated\n"
    "  --host NAME      only this host, or with '*.NAME' the hosts below it; may be repeated\n"
    "  --reason WORD    only this reason, like not_allowed; may be repeated\n"
    "  --since TIME     from an age like 2h or 7d, or a time like 2026-01-05T10:00 (UTC by default)\n"
    "  --until TIME     up to such an age or time\n"
    "  --all            also show routine records: starts, stops and ordinary closes\n"
    "  --follow         keep printing new records; with --json, one object on each line\n"
    "  --summary        print one row for each host, with counts, bytes, and the first and last time\n"
    "  --suggest        print the smallest policy that allows every connection that passed\n"
    "  --json, --csv    print this format instead of a table\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern audit --denied --since 2h\n"
    "  postern audit --sandbox job-7 --suggest > postern.yaml\n"
    "  docker logs sidecar 2>&1 | postern audit --summary\n"
    "\n"
    "Exit status: 0 done, 1 a log could not be read, 2 a mistake in the arguments.\n";

struct arguments {
    struct string_list lists[FILTER_LIST_COUNT];
    const char *since;
    const char *until;
    bool as_json;
    bool as_csv;
    bool summarises;
    bool suggests;
};

static bool read_time(const char *flag, const char *text, struct timestamp *timestamp, struct error *error)
{
    if (!text || timestamp_parse(slice_of(text), (int64_t)clock_ms(CLOCK_REALTIME), timestamp))
        return true;
    return error_add(error, "%s cannot be \"%s\": " TIMESTAMP_HINT, flag, text);
}

static bool read_filter(struct filter *filter, enum filter_list list, const char *text, struct error *error)
{
    struct error cause = {0};

    if (filter_add(filter, list, slice_of(text), &cause))
        return true;
    error_add(error, "--%s cannot be \"%s\": %s", filter_list_names[list], text, error_cause(&cause).text);
    error_clear(&cause);
    return false;
}

static bool read_arguments(const struct arguments *arguments, struct query *query, struct error *error)
{
    struct log_reader *reader = &query->reader;

    for (enum filter_list list = 0; list < FILTER_LIST_COUNT; list++) {
        for (size_t i = 0; i < arguments->lists[list].count; i++) {
            if (!read_filter(&query->filter, list, arguments->lists[list].items[i], error))
                return false;
        }
    }
    if (!read_time("--since", arguments->since, &reader->since, error) ||
        !read_time("--until", arguments->until, &reader->until, error))
        return false;
    if ((arguments->as_json && arguments->as_csv) ||
        (arguments->suggests && (arguments->as_json || arguments->as_csv || arguments->summarises)))
        return error_add(error, "choose one of --json, --csv and --suggest, which takes no --summary");
    if (reader->follows && (arguments->suggests || arguments->summarises || arguments->until))
        return error_add(error, "--follow never ends, so it takes no --summary, --suggest or --until");
    if (arguments->until && strcmp(reader->since.text, reader->until.text) >= 0)
        return error_add(error, "--since must be earlier than --until");
    if (arguments->as_json || arguments->as_csv)
        query->format = arguments->as_json ? FORMAT_JSON : FORMAT_CSV;
    return true;
}

/* For `docker logs NAME | postern audit`. A pipe that ends without a byte is only a script's idle input. */
static const char *default_path(struct error *error)
{
    struct pollfd input = {STDIN_FILENO, POLLIN};
    struct stat status = {0};
    bool is_pipe = fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);

    if (is_pipe && poll(&input, 1, PIPE_TIMEOUT_MS) == 0) {
        message("waiting for standard input, which is a pipe. For the state folder's logs, add </dev/null");
        poll(&input, 1, -1);
    }
    if (is_pipe ? input.revents & POLLIN : S_ISREG(status.st_mode) && status.st_size > 0)
        return "-";
    if (is_pipe)
        message("standard input is empty, so these are the state folder's logs");
    if (!state_folder_open(error))
        return NULL;

    struct string_list names = state_names();
    for (size_t i = 0; i < names.count; i++)
        removal_log_if_killed(names.items[i]);
    return log_store_folder();
}

static bool print_view(const struct arguments *arguments, struct query *query)
{
    bool is_complete = true;

    if (arguments->suggests)
        is_complete = suggestion_print(query);
    else if (arguments->summarises)
        hosts_print(query);
    else
        records_print(query);
    return query_finish(query) && is_complete;
}

int command_audit(int argc, char **argv, struct error *error)
{
    struct query *query = arena_alloc(sizeof *query);
    struct arguments arguments = {0};
    struct string_list paths = {0};
    const struct flag flags[] = {{"denied", .is_set = &query->filter.wants_denied},
                                 {"sandbox", .list = &arguments.lists[FILTER_SANDBOX]},
                                 {"host", .list = &arguments.lists[FILTER_HOST]},
                                 {"reason", .list = &arguments.lists[FILTER_REASON]},
                                 {"since", .value = &arguments.since},
                                 {"until", .value = &arguments.until},
                                 {"all", .is_set = &query->wants_all},
                                 {"follow", .is_set = &query->reader.follows},
                                 {"summary", .is_set = &arguments.summarises},
                                 {"suggest", .is_set = &arguments.suggests},
                                 {"json", .is_set = &arguments.as_json},
                                 {"csv", .is_set = &arguments.as_csv},
                                 {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &paths);
    int status = flags_exit_status(parsed);

    if (parsed == FLAGS_RUN && read_arguments(&arguments, query, error)) {
        const char *path = paths.count > 0 ? paths.items[0] : default_path(error);
        query->reader.paths = paths.count > 0 ? paths : (struct string_list){&path, 1};
        status = path && print_view(&arguments, query) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    return status;
}
