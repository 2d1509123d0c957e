#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "proxy/process/options.h"
#include "system/programs.h"

/*
 * Only the small program handles untrusted bytes, so this one becomes it, and returns only on failure. Unlike
 * that program, this command also runs without a policy.
 */
static void become_sidecar(char **argv, bool has_policy, struct error *error)
{
    const char *program = programs_find("postern-proxy", error);
    struct string_list arguments = {0};

    if (!program)
        return;
    STRING_LIST_ADD(&arguments, program, has_policy ? NULL : "--mode=allowlist");
    string_list_add_all(&arguments, (const char *const *)argv + 1);
    execv(program, unconst(arguments.items));
    error_add(error, "cannot run %s: %s", program, strerror(errno));
}

int command_proxy(int argc, char **argv, struct error *error)
{
    struct options options;
    enum flags_result parsed = options_parse(argc, argv, &options);

    if (parsed == FLAGS_RUN)
        become_sidecar(argv, options.has_channel || !policy_source_is_empty(&options.source), error);
    options_free(&options);
    return parsed == FLAGS_RUN ? EXIT_FAILURE : flags_exit_status(parsed);
}
