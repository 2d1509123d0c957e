#include "mcp/sandbox.h"

#include "cli/sandboxes.h"
#include "program/message.h"
#include "sandbox/state.h"

#include <string.h>
#include <unistd.h>

#define NO_START \
    "the sandbox could not start. The operator finds the cause in this server's standard error, or with " \
    "`postern doctor`"

bool lodging_plan(struct lodging *lodging)
{
    spec_free(&lodging->spec);
    lodging->spec = (struct spec){.background_command = lodging->service};
    return sandbox_options_to_spec(&lodging->options, FOR_A_CLIENT, lodging->name, &lodging->spec);
}

static const char *attach(struct lodging *lodging, json_t *present)
{
    const struct spec *spec = &lodging->spec;

    if (strcmp(json_text(present, "digest"), spec_digest(spec)) == 0) {
        lodging->launch.record = json_incref(present);
        return NULL;
    }
    message("%s is running, and differs:", spec->identity.sandbox);
    spec_tell_differences(spec, present);
    return "a sandbox of this name runs with other settings, so it is not used. The operator finds the "
           "differences in this server's standard error";
}

static const char *start(struct lodging *lodging, const json_t *remains)
{
    struct spec *spec = &lodging->spec;

    if (lodging->only_attaches)
        return "the sandbox is not running. Only the operator can start it";
    if (remains && !launcher_remove(remains, sandboxes_backend_of_record(remains)))
        return NO_START;
    if (remains && strcmp(json_text(remains, "workspace"), spec->workspace) != 0)
        sandboxes_leave_workspace(remains, false);
    lodging->is_own = launcher_start(spec, sandboxes_backend_of_spec(spec), &lodging->launch);
    if (!lodging->is_own)
        return NO_START;
    message("%s is up, with its workspace at %s", spec->identity.sandbox, spec->workspace);
    sandboxes_tell_published(lodging->launch.record);
    return NULL;
}

static bool is_over(const json_t *record)
{
    return strcmp(state_status(record), "dead") == 0 || strcmp(state_status(record), "stopping") == 0;
}

/* Each try starts from the options again: the last sandbox may have changed what their paths lead to. */
static const char *find_or_start(struct lodging *lodging)
{
    struct spec *spec = &lodging->spec;
    json_t *present = NULL;
    bool is_prepared = (!lodging->is_spent || lodging_plan(lodging)) && gateway_client_attach(spec) &&
                       launcher_prepare(spec, sandboxes_backend_of_spec(spec));
    int lock = is_prepared ? state_lock_name(spec->identity.sandbox) : -1;

    lodging->is_spent = true;
    const char *failure = lock < 0 || !launcher_load_settled(spec->identity.sandbox, &present) ? NO_START
                          : present && !is_over(present) ? attach(lodging, present)
                                                         : start(lodging, present);
    json_decref(present);
    close(lock);
    return failure;
}

static void let_go(struct lodging *lodging)
{
    if (lodging->is_own)
        launcher_finish(&lodging->launch);
    json_decref(lodging->launch.record);
    lodging->launch.record = NULL;
    lodging->is_own = false;
}

/* Only idleness leads to a fresh start: a sandbox that a person has stopped must stay so. */
const char *lodging_enter(struct lodging *lodging)
{
    if (lodging->is_own && !launcher_keep_awake(&lodging->launch)) {
        lodging->name = arena_string(lodging->spec.identity.sandbox);
        if (lodging->spec.has_private_workspace)
            lodging->options.workspace = lodging->spec.workspace;
        lodging->spec.has_private_workspace = false;
        lodging->has_restarted = true;
        let_go(lodging);
    }
    if (!lodging->launch.record)
        return find_or_start(lodging);
    return is_over(lodging->launch.record)
               ? "the sandbox has ended. Only the operator can start another, by restarting this server"
               : NULL;
}

void lodging_leave(struct lodging *lodging)
{
    json_t *own = lodging->is_own ? json_incref(lodging->launch.record) : NULL;

    let_go(lodging);
    if (own)
        sandboxes_leave_workspace(own, false);
    json_decref(own);
    spec_free(&lodging->spec);
    sandbox_options_free(&lodging->options);
}
