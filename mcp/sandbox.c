#include "mcp/sandbox.h"

#include "launcher/adoption.h"
#include "launcher/gateway_setup.h"
#include "program/message.h"
#include "sandbox/files/workspace.h"

bool mcp_sandbox_plan(struct mcp_sandbox *sandbox, struct error *error)
{
    sandbox->before_spec = arena_mark();
    return spec_builder_build(&sandbox->request, &sandbox->spec, error);
}

/* Each try starts from the request again: the last sandbox may have changed what its paths lead to. */
static bool renew_spec(struct mcp_sandbox *sandbox, struct error *error)
{
    if (!sandbox->is_spec_used) {
        sandbox->is_spec_used = true;
        return true;
    }
    spec_builder_free(&sandbox->spec);
    arena_release(sandbox->before_spec);
    return mcp_sandbox_plan(sandbox, error);
}

static bool adopt_or_start(struct mcp_sandbox *sandbox, struct error *error)
{
    struct adoption_rules rules = {.only_adopts = sandbox->only_attaches, .adopts_impaired = true};
    struct launch *launch = &sandbox->launch;

    if (!renew_spec(sandbox, error) || !gateway_setup_attach(&sandbox->spec, error) ||
        !launcher_prepare(launch, &sandbox->spec, error))
        return false;
    enum adoption_result result = adoption_adopt_or_start(launch, rules, error);
    sandbox->is_own = result == ADOPTION_STARTED;
    if (sandbox->is_own) {
        message("%s is up, with its workspace at %s", launch->state->name, launch->state->workspace);
        launcher_notice_published(launch->state);
    }
    return result != ADOPTION_FAILED;
}

/* The next sandbox gets the same name and workspace. */
static void prepare_restart(struct mcp_sandbox *sandbox)
{
    struct spec *spec = &sandbox->spec;

    snprintf(sandbox->name, sizeof sandbox->name, "%s", sandbox->launch.state->name);
    sandbox->request.name = sandbox->name;
    if (spec->has_private_workspace) {
        snprintf(sandbox->workspace, sizeof sandbox->workspace, "%s", spec->workspace);
        sandbox->request.workspace = sandbox->workspace;
        spec->has_private_workspace = false;
    }
    launcher_finish(&sandbox->launch);
    sandbox->launch.state = NULL;
    sandbox->is_own = false;
    sandbox->has_restarted = true;
}

/* Only the idle timer leads to a restart: a sandbox that a person has stopped must stay so. */
bool mcp_sandbox_enter(struct mcp_sandbox *sandbox, struct error *error)
{
    if (sandbox->is_own && !launcher_keep_alive(&sandbox->launch))
        prepare_restart(sandbox);
    if (!sandbox->launch.state)
        return adopt_or_start(sandbox, error);
    if (state_is_over(sandbox->launch.state))
        return error_add(
            error, "the sandbox has ended. Only the operator can start another, by restarting this server");
    return true;
}

void mcp_sandbox_leave(struct mcp_sandbox *sandbox)
{
    if (sandbox->is_own) {
        launcher_finish(&sandbox->launch);
        workspace_keep(sandbox->launch.state->workspace);
    }
    spec_builder_free(&sandbox->spec);
}
