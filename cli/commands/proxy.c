#include "cli/commands.h"
#include "proxy/process/options.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Beside this program and never from PATH, so that the two are of one version. */
static bool find_sidecar(char path[PATH_MAX])
{
    char own[PATH_MAX];

    if (!realpath("/proc/self/exe", own))
        return false;
    *strrchr(own, '/') = '\0';
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%s/postern-proxy", own) < PATH_MAX;
}

/* Hostile bytes are for the small program alone, so this one becomes it. */
static void become_sidecar(int argc, char **argv, bool has_policy, struct error *error)
{
    static char empty_allowlist[] = "--mode=allowlist";
    char path[PATH_MAX] = "postern-proxy";
    char **arguments = calloc((size_t)argc + 2, sizeof *arguments);

    if (arguments && find_sidecar(path)) {
        size_t count = 0;
        arguments[count++] = path;
        if (!has_policy)
            arguments[count++] = empty_allowlist;
        for (int i = 1; i < argc; i++)
            arguments[count++] = argv[i];
        execv(path, arguments);
    }
    error_add(error, "cannot run %s: %s. It must be installed beside postern", path, strerror(errno));
    free(arguments);
}

int command_proxy(int argc, char **argv, struct error *error)
{
    struct options options;
    enum flags_result parsed = options_parse(argc, argv, &options);

    if (parsed == FLAGS_RUN)
        become_sidecar(argc, argv, options.has_channel || !policy_source_is_empty(&options.source), error);
    options_free(&options);
    return parsed == FLAGS_RUN ? EXIT_FAILURE : flags_exit_status(parsed);
}
