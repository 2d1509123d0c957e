#include "cli/audit/views.h"
#include "cli/commands.h"
#include "common/clock.h"
#include "common/message.h"
#include "sandbox/log_store.h"
#include "sandbox/state.h"

#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIPE_PATIENCE_MS 2000

static const char help[] =
    "[FILE|FOLDER|-]... [OPTIONS]\n"
    "\n"
    "Shows what your sandboxes tried, and what was stopped. It reads the state folder's logs, or those that "
    "you\n"
    "name, plain or gzipped, or what is piped in, where other lines may be mixed in.\n"
    "\n"
    "  --denied         only what was refused, cut short, or let through by learning alone\n"
    "  --sandbox NAME   only this sandbox's; these three may be repeated\n"
    "  --host NAME      only this host's, or with '*.NAME' those below it\n"
    "  --reason WORD    only this reason's, like not_allowed\n"
    "  --since TIME     from an age like 2h or 7d, or a time like 2026-01-05T10:00 (UTC unless it has a "
    "zone)\n"
    "  --until TIME     up to one\n"
    "  --all            also the routine records: starts, stops and ordinary closes\n"
    "  --follow         go on as records arrive; with --json, one object a line\n"
    "  --summary        one row for each host, with counts, bytes, and the first and last time\n"
    "  --suggest        print the smallest policy that covers what got through\n"
    "  --json, --csv    in place of the table\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern audit --denied --since 2h\n"
    "  postern audit --sandbox job-7 --suggest > postern.yaml\n"
    "  docker logs sidecar 2>&1 | postern audit --summary\n"
    "\n"
    "Exit status: 0 done, 1 a log could not be read, 2 a mistake.\n";

struct wishes {
    struct flag_list lists[FILTER_LIST_COUNT];
    const char *since;
    const char *until;
    bool as_json;
    bool as_csv;
    bool summarises;
    bool suggests;
};

static bool read_time(const char *flag, const char *text, struct moment *moment)
{
    if (!text || moment_parse(slice_of(text), (int64_t)clock_ms(CLOCK_REALTIME), moment))
        return true;
    message("%s cannot be \"%s\": " MOMENT_CURE, flag, text);
    return false;
}

static const char *find_clash(const struct wishes *wishes, const struct inquiry *inquiry)
{
    const struct log_reader *reader = &inquiry->reader;

    if (wishes->as_json + wishes->as_csv + wishes->suggests > 1 || (wishes->suggests && wishes->summarises))
        return "choose one of --json, --csv and --suggest, which takes no --summary";
    if (reader->follows && (wishes->suggests || wishes->summarises || wishes->until))
        return "--follow never ends, so it takes no --summary, --suggest or --until";
    if (wishes->until && strcmp(reader->since.text, reader->until.text) >= 0)
        return "--since must be earlier than --until";
    return NULL;
}

static bool read_wishes(const struct wishes *wishes, struct inquiry *inquiry)
{
    for (enum filter_list list = 0; list < FILTER_LIST_COUNT; list++) {
        for (size_t i = 0; i < wishes->lists[list].count; i++) {
            const char *fault = filter_add(&inquiry->filter, list, slice_of(wishes->lists[list].items[i]));
            if (fault) {
                message("--%s cannot be \"%s\": %s", filter_list_names[list], wishes->lists[list].items[i],
                        fault);
                return false;
            }
        }
    }
    inquiry->format = wishes->as_json ? FORMAT_JSON : wishes->as_csv ? FORMAT_CSV : FORMAT_TABLE;
    if (!read_time("--since", wishes->since, &inquiry->reader.since) ||
        !read_time("--until", wishes->until, &inquiry->reader.until))
        return false;
    if (find_clash(wishes, inquiry))
        message("%s", find_clash(wishes, inquiry));
    return !find_clash(wishes, inquiry);
}

/* For `docker logs NAME | postern audit`. A pipe that ends without a byte is only a script's idle input. */
static const char *default_path(void)
{
    struct pollfd input = {STDIN_FILENO, POLLIN};
    struct stat status = {0};
    bool is_pipe = fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);

    if (is_pipe && poll(&input, 1, PIPE_PATIENCE_MS) == 0) {
        message("waiting for standard input, which is a pipe. For the state folder's logs, add </dev/null");
        poll(&input, 1, -1);
    }
    if (is_pipe ? input.revents & POLLIN : S_ISREG(status.st_mode) && status.st_size > 0)
        return "-";
    if (is_pipe)
        message("standard input is empty, so these are the state folder's logs");
    return state_open() ? log_store_folder() : NULL;
}

static bool answer(const struct wishes *wishes, struct inquiry *inquiry)
{
    bool is_whole = true;

    if (wishes->suggests)
        is_whole = suggestion_print(inquiry);
    else if (wishes->summarises)
        hosts_print(inquiry);
    else
        records_print(inquiry);
    return inquiry_finish(inquiry) && is_whole;
}

int command_audit(int argc, char **argv)
{
    struct inquiry *inquiry = keep_bytes(sizeof *inquiry);
    struct wishes wishes = {0};
    struct flag_list paths = {0};
    const struct flag flags[] = {{"denied", .is_set = &inquiry->filter.wants_denied},
                                 {"sandbox", .list = &wishes.lists[FILTER_SANDBOX]},
                                 {"host", .list = &wishes.lists[FILTER_HOST]},
                                 {"reason", .list = &wishes.lists[FILTER_REASON]},
                                 {"since", .value = &wishes.since},
                                 {"until", .value = &wishes.until},
                                 {"all", .is_set = &inquiry->wants_all},
                                 {"follow", .is_set = &inquiry->reader.follows},
                                 {"summary", .is_set = &wishes.summarises},
                                 {"suggest", .is_set = &wishes.suggests},
                                 {"json", .is_set = &wishes.as_json},
                                 {"csv", .is_set = &wishes.as_csv},
                                 {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &paths);
    int status = flags_exit_status(parsed);

    if (parsed == FLAGS_RUN && read_wishes(&wishes, inquiry)) {
        const char *path = paths.count > 0 ? paths.items[0] : default_path();
        inquiry->reader.paths = paths.count > 0 ? paths : (struct flag_list){&path, 1};
        status = path && answer(&wishes, inquiry) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    for (size_t i = 0; i < COUNT_OF(wishes.lists); i++)
        free(wishes.lists[i].items);
    free(paths.items);
    return status;
}
