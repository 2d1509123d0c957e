#include "cli/one_command.h"

#include "cli/agent_intro.h"
#include "cli/approvals/menu.h"
#include "cli/summary.h"
#include "launcher/adoption.h"
#include "launcher/gateway_setup.h"
#include "program/message.h"
#include "sandbox/secrets.h"
#include "system/file.h"

/* It is not read by itself: a checkout from anywhere could bring one that mounts the home folder. */
void one_command_mention_ignored_policy(const struct policy_source *source)
{
    if (policy_source_files(source).count == 0 && file_is_regular("postern.yaml"))
        message("postern.yaml is not used. If you trust it, add --config postern.yaml");
}

int one_command_run(struct spec *spec, struct string_list command, const char *agent, struct error *error)
{
    struct execution execution = {.command = command,
                                  .timeout = spec->settings.command_timeout,
                                  .ends_the_sandbox = true,
                                  .menu = menu_show};
    struct launch launch;

    if (!secrets_check_absent(&spec->policy.secrets, command, "the command", error) ||
        !gateway_setup_attach(spec, error) || !launcher_prepare(&launch, spec, error))
        return EXIT_POSTERN_FAILED;
    if (agent && !agent_intro_tell(spec, agent)) {
        error_add(error, "%s was not started", agent);
        return EXIT_POSTERN_FAILED;
    }
    if (!(spec->settings.name ? adoption_start_if_free(&launch, error) : launcher_start(&launch, error)))
        return EXIT_POSTERN_FAILED;
    launcher_notice_published(launch.state);

    struct log_tail tail = log_tail_open(launch.state->audit_path);
    int status = execution_run(&execution, launch.state, launch.sandbox.backend->execute, error);
    message_error(error);
    launcher_finish(&launch);
    summary_print(launch.state, &tail, false);
    return status;
}
