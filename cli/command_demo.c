#include "cli/commands.h"
#include "cli/demo/client.h"
#include "cli/demo/world.h"
#include "common/flags.h"
#include "common/lines.h"
#include "common/message.h"
#include "sandbox/child.h"
#include "sandbox/path.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char help[] =
    "\n"
    "\n"
    "A short tour with real sandboxes and the real sidecar. It brings its own web server, in a network\n"
    "namespace that nothing routes out of, so it needs no internet, no Docker and no root.\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern demo\n"
    "\n"
    "Exit status: 0 if every step went as it says, else 1.\n";

static const struct step {
    const char *title;
    const char *allowed;
    const char *client[4];
    int status;
} steps[] = {
    {"An allowed name gets through.", "packages.test", {"get", "packages.test"}, 0},
    {"Any other is refused, before DNS hears of it.", "packages.test", {"get", "tracker.test"}, 1},
    {"An allowed name is refused too if it leads to a private address.",
     "intranet.test",
     {"get", "intranet.test"},
     1},
    {"A tunnel to an allowed name cannot greet another one in TLS.",
     "packages.test",
     {"hello", "packages.test", "tracker.test"},
     1},
    {"There is no way round the proxy, even to that same server.",
     "packages.test",
     {"direct", WORLD_ORIGIN_ADDRESS},
     1},
};

static void heading(size_t number, const char *title)
{
    const char *no_colour = getenv("NO_COLOR");
    bool is_bold = isatty(STDOUT_FILENO) && !(no_colour && no_colour[0]);

    printf("\n%s%zu. %s%s\n", is_bold ? "\033[1m" : "", number, title, is_bold ? "\033[0m" : "");
}

static bool take_step(const struct step *step, const char *folder)
{
    const char *self = path_real("/proc/self/exe");
    const char *const environment[] = {keep_format("XDG_STATE_HOME=%s", folder),
                                       keep_format("PATH=%s", getenv("PATH") ? getenv("PATH") : "/usr/bin"),
                                       NULL};
    const int fds[] = {CHILD_NOTHING, STDOUT_FILENO, STDOUT_FILENO};
    struct words client = {0};
    struct words argv = {0};

    words_add_all(&client, step->client);
    printf("$ postern run --allow %s -- client %s\n", step->allowed, words_join(client, " "));
    fflush(stdout);
    WORDS_ADD(&argv, self, "run", "--allow", step->allowed, "--workspace",
              keep_format("%s/workspace", folder), "--audit", keep_format("%s/audit.jsonl", folder),
              "--mount", keep_format("%s:/demo/" CLIENT_NAME ":ro", self), "--",
              keep_format("/demo/%s", CLIENT_NAME));
    words_add_all(&argv, client.items);

    struct child child =
        child_start(&(struct child_plan){argv, environment, fds, COUNT_OF(fds), .dies_with_us = true});
    return child_finish(&child).status == step->status;
}

static void show_log(const char *folder)
{
    static const char *const left_out[] = {"v", "time", "sandbox", "instance", "conn", "detail"};
    FILE *log = fopen(keep_format("%s/audit.jsonl", folder), "re");
    char line[8 * KIB];

    while (log && fgets(line, sizeof line, log)) {
        json_t *record = json_loads(line, 0, NULL);
        for (size_t i = 0; i < COUNT_OF(left_out); i++)
            json_object_del(record, left_out[i]);
        if (strcmp(json_text(record, "event"), "egress") == 0 &&
            json_dumpf(record, stdout, JSON_COMPACT) == 0)
            putchar('\n');
        json_decref(record);
    }
    if (log)
        fclose(log);
}

static bool tour(const char *folder)
{
    puts("This tour runs real sandboxes against a web server of its own. Nothing leaves this machine.");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        heading(i + 1, steps[i].title);
        if (!take_step(&steps[i], folder)) {
            message("that step did not go as it should: `postern doctor` may say why");
            return false;
        }
    }
    heading(COUNT_OF(steps) + 1, "Every decision is in the audit log (shortened here).");
    show_log(folder);
    puts("\nNow your own, from a project's folder:\n"
         "  postern run --allow pypi.org --allow files.pythonhosted.org -- pip download requests");
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

int command_demo(int argc, char **argv)
{
    enum flags_result parsed = flags_parse(argc, argv, (const struct flag[]){{0}}, help, NULL);
    char *folder = keep_format("%s/postern-demo-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (!mkdtemp(folder) || !path_make_folder(keep_format("%s/workspace", folder))) {
        message("cannot make a folder like %s: %s", folder, strerror(errno));
        return EXIT_FAILURE;
    }
    pid_t origin = world_enter(folder) ? world_start_origin() : -1;
    bool went_well = origin > 0 && tour(path_real(folder));

    if (origin > 0 && kill(origin, SIGKILL) == 0)
        waitpid(origin, NULL, 0);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return went_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
