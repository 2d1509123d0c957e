#include "base/wipe.h"
#include "program/message.h"
#include "proxy/process/health.h"
#include "proxy/process/interception.h"
#include "proxy/process/setup.h"
#include "proxy/process/sidecar.h"
#include "system/process.h"

static int run(struct options *options)
{
    struct policy policy;
    struct error error = {0};

    if (options->checks_health) {
        bool is_healthy = options->is_in_pod ? health_await(&options->metrics, &error)
                                             : health_check(&options->metrics, &error);
        message_error(&error);
        return is_healthy ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    if (!options_fetch_base(options, &error)) {
        message_error(&error);
        return EXIT_FAILURE;
    }
    if (!(options->has_channel ? setup_read(options, &policy, &error)
                               : options_load_policy(options, &policy, &error))) {
        message_error(&error);
        return EXIT_USAGE;
    }
    int status = EXIT_USAGE;
    if (options->has_channel || interception_load_secrets(&policy, NULL, &error))
        status = sidecar_run(options, &policy);
    message_error(&error);
    keys_free_policy(&policy);
    return status;
}

int main(int argc, char **argv)
{
    struct options options;

    message_set_program("postern-proxy");
    wipe_json_from_now_on();
    if (!process_prepare())
        return EXIT_FAILURE;

    enum flags_result parsed = options_parse(argc, argv, &options);
    int status = parsed == FLAGS_RUN ? run(&options) : flags_exit_status(parsed);
    options_free(&options);
    return status;
}
