#include "common/message.h"
#include "common/process.h"
#include "proxy/setup.h"
#include "proxy/sidecar.h"

static bool load_policy(struct options *options, struct policy *policy)
{
    if (options->has_channel)
        return setup_read(options, policy);
    if (!policy_source_is_empty(&options->source))
        return policy_source_load(&options->source, policy, &(struct policy_file_notes){0});
    message("there is no policy: give --config FILE or --allow NAME, or see %s --help", message_program());
    return false;
}

static int run(struct options *options)
{
    struct policy policy;
    int status = EXIT_USAGE;

    if (!load_policy(options, &policy))
        return EXIT_USAGE;
    if (options->is_non_interactive)
        policy.approval = APPROVAL_DENY;
    if (policy.mode == POLICY_OPEN)
        message("mode: open means a network without a sidecar, so there is nothing to enforce: "
                "use mode: allowlist or isolated");
    else if (!options->gateway || remote_shield(options->gateway, &policy))
        status = sidecar_run(options, &policy);
    policy_free(&policy);
    return status;
}

int main(int argc, char **argv)
{
    struct options options;

    message_set_program("postern-proxy");
    if (!process_prepare())
        return EXIT_FAILURE;

    enum flags_result parsed = options_parse(argc, argv, &options);
    int status = parsed == FLAGS_RUN ? run(&options) : flags_exit_status(parsed);
    options_free(&options);
    return status;
}
