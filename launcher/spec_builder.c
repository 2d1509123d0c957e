#include "launcher/spec_builder.h"

#include <errno.h>
#include <string.h>

#include "approval/client/login.h"
#include "launcher/base_policies.h"
#include "launcher/policy_review.h"
#include "launcher/presets.h"
#include "launcher/replaced_policy.h"
#include "net/tcp_listen.h"
#include "sandbox/files/workspace.h"
#include "sandbox/local/view.h"
#include "sandbox/secrets.h"
#include "sandbox/state.h"
#include "system/account.h"
#include "system/path.h"
#include "system/state_folder.h"

static bool name_sandbox(const struct spec_request *request, struct spec *spec, struct error *error)
{
    struct audit_identity *identity = &spec->identity;
    const char *prefix = request->purpose == SPEC_FOR_A_CLIENT ? "mcp" : "run";
    const char *name = request->purpose == SPEC_FOR_ONE_COMMAND ? spec->settings.name : request->name;

    identity->instance = random_id();
    if (name)
        snprintf(identity->sandbox, sizeof identity->sandbox, "%s", name);
    else
        snprintf(identity->sandbox, sizeof identity->sandbox, "%.40s-%.8s",
                 request->agent ? request->agent : prefix, random_id().text);
    return !name || state_check_name(name, "a sandbox's name", error);
}

static bool load(const struct policy_source *source, struct spec *spec, struct error *error)
{
    struct policy policy;
    struct configuration configuration = {
        .policy = &policy, .settings = &spec->settings, .check_file = replaced_policy_check};

    if (!policy_source_load(source, &configuration, error))
        return false;
    policy_review_tell(&policy);
    spec->policy = policy;
    spec->policy_files = policy_source_files(source);
    spec->file_marks = configuration.file_marks;
    spec->has_own_wait = keys_is_given(&configuration, "network", "approval_wait");
    spec->image = spec->settings.image[0] ? arena_string(spec->settings.image) : NULL;
    spec->audit_path = spec->settings.audit_path;
    return true;
}

static bool resolve_gateway(const struct spec_request *request, struct spec *spec, struct error *error)
{
    struct settings *settings = &spec->settings;

    if (request->purpose != SPEC_FOR_A_CHECK &&
        !login_fill(&settings->gateway_url, &settings->token_path, error))
        return false;

    if (!settings->gateway_url && !settings->token_path)
        return true;
    struct gateway_endpoint *gateway = arena_alloc(sizeof *gateway);
    spec->gateway = gateway;
    return gateway_endpoint_parse(gateway, settings->gateway_url, settings->token_path, error) &&
           gateway_endpoint_shield(gateway, &spec->policy, error);
}

static bool resolve_base(struct spec *spec, struct error *error)
{
    struct fetched_base fetched;

    if (!base_policies_apply(spec->gateway, &spec->policy, &spec->settings, &fetched, error))
        return false;
    spec->owner = fetched.user;
    snprintf(spec->base_digest.text, sizeof spec->base_digest.text, "%s",
             fetched.digest ? fetched.digest : "");
    return true;
}

static bool resolve_addresses(struct spec *spec, struct error *error)
{
    const char *publish = spec->settings.publish_address ? spec->settings.publish_address : "127.0.0.1";
    const char *metrics = spec->settings.metrics_address;

    if (!socket_address_parse(publish, 0, &spec->publish_address) || spec->publish_address.ipv4.sin_port != 0)
        return error_add(
            error, "--publish-address cannot be \"%s\": write an IP address of the host, without a port",
            publish);
    spec->has_metrics = metrics != NULL;
    return !metrics || tcp_listen_parse_fixed("--metrics", metrics, &spec->metrics, error);
}

static bool resolve_log(struct spec *spec, struct error *error)
{
    if (spec->audit_path && strcmp(spec->audit_path, "-") == 0)
        return error_add(error, "--audit needs a file here, as standard output is the command's");
    return log_store_read_retention(&spec->log_retention, error);
}

static const char *home_of(const struct spec *spec)
{
    const struct settings *settings = &spec->settings;

    if (!spec->image)
        return view_home();
    return settings->user && strcmp(settings->user, "root") == 0 && !settings->home ? "/root" : SANDBOX_HOME;
}

static bool resolve_mounts(const struct spec_request *request, struct spec *spec, struct error *error)
{
    const char *workspace = request->workspace ? request->workspace : spec->settings.workspace;

    if (!workspace && request->purpose == SPEC_FOR_ONE_COMMAND)
        workspace = ".";
    bool is_right = workspace_mount(spec, workspace, error);

    for (size_t i = 0; i < spec->settings.mounts.count; i++) {
        const struct mount_setting *mount = &spec->settings.mounts.items[i];
        enum mount_access access = mount->is_read_only ? MOUNT_READ_ONLY : MOUNT_WRITABLE;

        const char *target =
            mount->target[0] == '~' ? arena_format("%s%s", spec->home, mount->target + 1) : mount->target;

        if (mount->source)
            is_right &= mounts_add(&spec->mounts, mount->source, target, access, error);
        else
            is_right &= mounts_add_tmpfs(&spec->mounts, target, mount->size, error);
    }
    return is_right;
}

/* The presets' variables come first, so that the operator's own win. */
static bool resolve_presets(struct spec *spec, struct error *error)
{
    struct string_list variables = {0};

    if (!presets_apply(spec->settings.presets, spec->workspace, &spec->policy, &variables, error))
        return false;
    string_list_add_all(&variables, spec->settings.environment.items);
    spec->settings.environment = variables;
    return true;
}

static bool resolve_home(struct spec *spec, struct error *error)
{
    if (!spec->settings.home)
        return true;
    if (!state_check_name(spec->settings.home, "--home", error))
        return false;
    spec->kept_home = arena_format("%s/homes/%s", state_folder(), spec->settings.home);
    mounts_append(&spec->mounts, (struct mount){spec->kept_home, spec->home, MOUNT_WRITABLE});
    return path_make_folder(spec->kept_home) ||
           error_add(error, "cannot make %s: %s", spec->kept_home, strerror(errno));
}

bool spec_builder_build(const struct spec_request *request, struct spec *spec, struct error *error)
{
    *spec = (struct spec){
        .is_detached = request->purpose == SPEC_DETACHED,
        .is_for_one_command =
            request->purpose == SPEC_FOR_ONE_COMMAND || request->purpose == SPEC_FOR_A_CHECK,
        .background_command = request->background_command,
        .launched_by = account_name(),
    };
    if (!load(&request->source, spec, error) || !name_sandbox(request, spec, error))
        return false;
    spec->home = home_of(spec);
    spec->works_at_own_path = request->agent && spec->settings.layout == LAYOUT_PLAIN;
    spec->settings.has_tools &=
        !(request->agent && spec->image); /* an image has the agent's program itself */

    secrets_hide(&spec->policy.secrets, request->purpose == SPEC_FOR_A_CLIENT);

    bool is_right = resolve_gateway(request, spec, error);
    is_right &= resolve_addresses(spec, error);
    is_right &= resolve_log(spec, error);
    is_right &= resolve_mounts(request, spec, error) && resolve_presets(spec, error);
    return is_right && resolve_base(spec, error) && resolve_home(spec, error);
}

void spec_builder_free(struct spec *spec)
{
    if (spec->has_private_workspace)
        workspace_tidy(spec->workspace);
    keys_free_policy(&spec->policy);
    *spec = (struct spec){0};
}
