#include "cli/commands.h"
#include "cli/demo/fake_network.h"
#include "cli/demo/origin.h"
#include "cli/demo/tour.h"
#include "program/flags.h"
#include "sandbox/environment.h"
#include "system/path.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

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

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

int command_demo(int argc, char **argv, struct error *error)
{
    enum flags_result parsed = flags_parse(argc, argv, (const struct flag[]){{0}}, help, NULL);
    char *folder = arena_format("%s/postern-demo-XXXXXX", environment_or("TMPDIR", "/tmp"));

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (!mkdtemp(folder) || !path_make_folder(arena_format("%s/workspace", folder))) {
        error_add(error, "cannot make a folder like %s: %s", folder, strerror(errno));
        return EXIT_FAILURE;
    }
    pid_t origin =
        fake_network_enter(folder) ? origin_start(arena_format("%s/" TOUR_AUTHORITY, folder), error) : -1;
    bool went_well = origin > 0 && tour_run(path_real(folder));

    if (origin > 0 && kill(origin, SIGKILL) == 0)
        waitpid(origin, NULL, 0);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return went_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
