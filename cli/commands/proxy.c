#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/notice.h"
#include "cli/commands.h"
#include "launcher/policy_review.h"
#include "program/message.h"
#include "proxy/process/options.h"
#include "system/programs.h"

/* The sidecar gives all other warnings, and reports the mistakes. A pipe can be read only once, so it is left
 * to it. */
static void warn_of_public_suffixes(const struct policy_source *source)
{
    struct error unsaid = {0};
    struct policy policy;

    if (policy_source_find_pipe(source))
        return;
    notice_set_handler(NULL);
    bool is_valid = policy_source_load(source, &(struct configuration){.policy = &policy}, &unsaid);

    message_set_program(message_program());
    error_clear(&unsaid);
    if (is_valid) {
        policy_review_tell_public_suffixes(&policy);
        keys_free_policy(&policy);
    }
}

/*
 * Only the small program handles untrusted bytes, so this one becomes it, and returns only on failure. Unlike
 * that program, this command also runs without a policy.
 */
static void become_sidecar(char **argv, bool has_policy, struct error *error)
{
    const char *program = programs_find(NULL, "postern-proxy", error);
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

    if (parsed == FLAGS_RUN && !options.has_channel && !options.checks_health)
        warn_of_public_suffixes(&options.source);
    if (parsed == FLAGS_RUN)
        become_sidecar(argv, options.has_channel || !policy_source_is_empty(&options.source), error);
    options_free(&options);
    return parsed == FLAGS_RUN ? EXIT_FAILURE : flags_exit_status(parsed);
}
