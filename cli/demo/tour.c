#include "cli/demo/tour.h"

#include "cli/demo/client.h"
#include "cli/demo/fake_network.h"
#include "cli/demo/origin.h"
#include "cli/output.h"
#include "program/message.h"
#include "sandbox/environment.h"
#include "system/child.h"
#include "system/path.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define CLIENT_PATH "/demo/" CLIENT_NAME
#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define POLL_US 10000
#define POLLS_MAX 1000

static const char *folder;

static const struct step {
    const char *title;
    const char *flags[5];
    const char *client[4];
    int status;
} steps[] = {
    {"An allowed name gets through.", {"--allow", "packages.test"}, {"get", "packages.test"}, 0},
    {"Any other name is refused, before a DNS query is made.",
     {"--allow", "packages.test"},
     {"get", "tracker.test"},
     1},
    {"An allowed name is refused too if it leads to a private address.",
     {"--allow", "intranet.test"},
     {"get", "intranet.test"},
     1},
    {"A tunnel to an allowed name cannot ask for another name in TLS.",
     {"--allow", "packages.test"},
     {"hello", "packages.test", "tracker.test"},
     1},
    {"There is no way round the proxy, even to that same server.",
     {"--allow", "packages.test"},
     {"direct", FAKE_NETWORK_ORIGIN},
     1},
    {"The sandbox uses your API key, and never sees it.",
     {"--secret", "API_KEY@" ORIGIN_API},
     {"call", "GET", ORIGIN_API},
     0},
    {"A host can be read-only, even with the key.",
     {"--secret", "API_KEY@" ORIGIN_API, "--read-only", ORIGIN_API},
     {"call", "DELETE", ORIGIN_API},
     1},
};

static void heading(const char *title)
{
    static unsigned number;
    bool is_bold = output_has_colour();

    printf("\n%s%u. %s%s\n", is_bold ? "\033[1m" : "", ++number, title, is_bold ? "\033[0m" : "");
}

/* `output` is a descriptor, or stands for one as in a child_plan. */
static struct child start(const char *const *arguments, int output)
{
    const char *const environment[] = {arena_format("XDG_STATE_HOME=%s", folder),
                                       arena_format("PATH=%s", environment_or("PATH", "/usr/bin")),
                                       arena_format("SSL_CERT_FILE=%s/" TOUR_AUTHORITY, folder),
                                       arena_format("API_KEY=%s", ORIGIN_API_KEY), NULL};
    const int fds[] = {CHILD_NOTHING, output, output};
    struct string_list argv = {0};

    fflush(stdout);
    STRING_LIST_ADD(&argv, path_real("/proc/self/exe"));
    string_list_add_all(&argv, arguments);
    return child_start(&(struct child_plan){argv, environment, fds, COUNT_OF(fds), .dies_with_us = true});
}

static struct child_result run(const char *const *arguments, int output)
{
    struct child child = start(arguments, output);

    return child_finish(&child, CHILD_TIMEOUT_MS);
}

/* `shown` is the command without what only the demo needs. */
static bool show(const char *shown, const char *const *arguments, int status)
{
    printf("$ postern %s\n", shown);
    return run(arguments, STDOUT_FILENO).status == status;
}

static struct string_list sandbox_command(const char *const *front, const char *const *flags)
{
    struct string_list arguments = {0};

    string_list_add_all(&arguments, front);
    string_list_add_all(&arguments, flags);
    STRING_LIST_ADD(&arguments, "--workspace", arena_format("%s/workspace", folder), "--audit",
                    arena_format("%s/audit.jsonl", folder), "--mount",
                    arena_format("%s:" CLIENT_PATH ":ro", path_real("/proc/self/exe")));
    return arguments;
}

static bool take_step(const struct step *step)
{
    struct string_list arguments = sandbox_command(ARGUMENTS("run", "--non-interactive"), step->flags);
    struct string_list shown = {0};

    heading(step->title);
    string_list_add_all(&shown, step->flags);
    STRING_LIST_ADD(&shown, "--", "client");
    string_list_add_all(&shown, step->client);
    STRING_LIST_ADD(&arguments, "--", CLIENT_PATH);
    string_list_add_all(&arguments, step->client);
    return show(arena_format("run %s", string_list_join(shown, " ")), arguments.items, step->status);
}

/* The first digits of its id, or NULL. */
static const char *await_card(void)
{
    for (int i = 0; i < POLLS_MAX; i++, usleep(POLL_US)) {
        json_t *cards = json_loads(run(ARGUMENTS("approvals", "--json"), CHILD_CAPTURED).output, 0, NULL);
        const char *id = arena_format("%.8s", json_text(json_array_get(cards, 0), "request_id"));
        json_decref(cards);
        if (id[0])
            return id;
    }
    return NULL;
}

static bool ask_and_retry(void)
{
    const char *const attempt[] = {"exec", "job", "--", arena_format(CLIENT_PATH), "get", "docs.test", NULL};
    const char *shown = "exec job -- client get docs.test";
    const char *id = show(shown, attempt, EXIT_FAILURE) ? await_card() : NULL;

    if (!id || !show("approvals", ARGUMENTS("approvals"), EXIT_SUCCESS))
        return false;
    heading("You approve it, here or on the gateway's page, and the retry gets through.");
    if (!show(arena_format("approve %s", id), ARGUMENTS("approve", id), EXIT_SUCCESS))
        return false;
    usleep(20 * POLL_US); /* about as long as a person would take */
    return show(shown, attempt, EXIT_SUCCESS);
}

static bool take_approval_steps(void)
{
    struct child gateway = start(ARGUMENTS("gateway"), CHILD_CAPTURED);

    while (run(ARGUMENTS("approvals"), CHILD_CAPTURED).status != EXIT_SUCCESS && !child_has_ended(&gateway))
        usleep(POLL_US);
    heading("With a gateway, a refused name becomes a card, for you to decide.");
    puts("$ postern gateway &\n$ postern up job --allow packages.test");
    struct child_result up =
        run(sandbox_command(ARGUMENTS("up", "job"), steps[0].flags).items, CHILD_CAPTURED);
    bool went_well = up.status == EXIT_SUCCESS && ask_and_retry();

    if (up.status != EXIT_SUCCESS)
        message("%s", up.errors);
    run(ARGUMENTS("down", "job"), CHILD_CAPTURED);
    if (gateway.pid > 0)
        kill(gateway.pid, SIGTERM);
    child_finish(&gateway, CHILD_TIMEOUT_MS);
    return went_well;
}

static void show_log(void)
{
    static const char *const left_out[] = {"v",      "time", "sandbox",  "instance",   "conn",
                                           "detail", "http", "bytes_up", "bytes_down", "duration_ms"};
    FILE *log = fopen(arena_format("%s/audit.jsonl", folder), "re");
    char line[8 * KIB];

    while (log && fgets(line, sizeof line, log)) {
        json_t *record = json_loads(line, 0, NULL);
        for (size_t i = 0; i < COUNT_OF(left_out); i++)
            json_object_del(record, left_out[i]);
        if (json_object_get(record, "request_id"))
            json_object_set_new(record, "request_id", json_sprintf("%.8s", json_text(record, "request_id")));
        if (json_object_get(record, "decision") && json_dumpf(record, stdout, JSON_COMPACT) == 0)
            putchar('\n');
        json_decref(record);
    }
    if (log)
        fclose(log);
}

bool tour_run(const char *state)
{
    bool goes_well = true;

    folder = state;
    puts("This tour runs real sandboxes against a web server of its own. Nothing leaves this machine.");
    for (size_t i = 0; goes_well && i < COUNT_OF(steps); i++)
        goes_well = take_step(&steps[i]);
    if (!goes_well || !take_approval_steps()) {
        message("that step did not go as it should: `postern doctor` may say why");
        return false;
    }
    heading("Every decision is in the audit log (shortened here).");
    show_log();
    puts("\nNow your own, from a project's folder:\n"
         "  postern run --allow pypi.org --allow files.pythonhosted.org -- pip download requests");
    return true;
}
