#include "cli/sandbox_options.h"

#include "net/tcp_listen.h"
#include "program/message.h"
#include "sandbox/environment.h"
#include "sandbox/files/workspace.h"
#include "sandbox/state.h"
#include "system/path.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool read_policy(const struct sandbox_options *options, struct spec *spec)
{
    struct policy_file_notes notes = {&spec->settings};

    if (!policy_source_load(&options->source, &spec->policy, &notes))
        return false;
    policy_source_warn(&spec->policy);
    spec->has_own_wait = notes.has_approval_wait;
    spec->policy_path = policy_source_path(&options->source);
    spec->image = options->image || !notes.image[0] ? options->image : arena_string(notes.image);
    if (!spec->image || policy_is_image_name(slice_of(spec->image)))
        return true;
    message("\"%s\" is not an image's name: write it like name:tag or name@sha256:...", spec->image);
    return false;
}

static bool read_gateway(const struct gateway_choice *choice, struct spec *spec)
{
    if (!choice->url && !choice->token_file)
        return true;
    struct gateway_endpoint *remote = arena_alloc(sizeof *remote);
    spec->gateway = remote;
    spec->token_path = choice->token_file;
    return gateway_endpoint_parse(remote, choice->url, choice->token_file) &&
           gateway_endpoint_shield(remote, &spec->policy);
}

static bool read_settings(const struct sandbox_options *options, struct settings *settings)
{
    static const char *const names[SETTING_FLAG_COUNT][2] = {
        {"--layout", "layout"},
        {"--tmpfs", "tmpfs"},
        {"--memory", "memory"},
        {"--cpus", "cpus"},
        {"--processes", "processes"},
        {"--open-files", "open_files"},
        {"--timeout", "timeout"},
        {"--idle-timeout", "idle_timeout"},
        {"--permit", "permit"},
        {"--block", "block_if_contains"},
        {"--freeze-after", "freeze_after"},
    };
    struct problems *problems = arena_alloc(sizeof *problems);

    settings->audits_files |= options->audits_files;
    settings->audits_arguments |= options->audits_arguments;
    for (size_t flag = 0; flag < SETTING_FLAG_COUNT; flag++) {
        for (size_t i = 0; i < options->settings[flag].count; i++)
            settings_read_flag(names[flag][0], names[flag][1], options->settings[flag].items[i], settings,
                               problems);
    }
    for (size_t i = 0; i < problems->count && i < PROBLEMS_KEPT; i++)
        message("%s", problems->kept[i].text);
    return problems->count == 0;
}

/* A path in the file starts from the file's folder, wherever the command is run. */
static const char *path_from_file(const struct spec *spec, const char *path)
{
    const char *file = path_real(spec->policy_path);

    if (slice_starts_with(slice_of(path), "~/") && getenv("HOME"))
        return arena_format("%s%s", getenv("HOME"), path + 1);
    return path[0] == '/' || !file ? path : arena_format("%s/%s", path_parent(file), path);
}

static bool read_files(const struct sandbox_options *options, enum sandbox_purpose purpose, struct spec *spec)
{
    const struct settings *settings = &spec->settings;
    const char *workspace = settings->workspace          ? path_from_file(spec, settings->workspace)
                            : purpose == FOR_ONE_COMMAND ? "."
                                                         : NULL;
    bool is_right = workspace_mount(spec, options->workspace ? options->workspace : workspace);

    for (size_t i = 0; i < settings->mount_count; i++) {
        const struct mount_setting *mount = &settings->mounts[i];
        is_right &= mount->source
                        ? mounts_add(&spec->mounts, path_from_file(spec, mount->source), mount->target,
                                     mount->is_read_only ? MOUNT_READ_ONLY : MOUNT_WRITABLE)
                        : mounts_add_tmpfs(&spec->mounts, mount->target, mount->size);
    }
    for (size_t i = 0; i < options->mounts.count; i++)
        is_right &= mounts_parse(&spec->mounts, options->mounts.items[i]);
    return is_right;
}

static bool read_home(const char *name, struct spec *spec)
{
    if (!name)
        return true;
    if (!state_check_name(name, "--home"))
        return false;
    spec->kept_home = arena_format("%s/homes/%s", state_folder(), name);
    if (path_make_folder(spec->kept_home))
        return true;
    message("cannot make %s: %s", spec->kept_home, strerror(errno));
    return false;
}

static bool read_user(const char *user, struct spec *spec)
{
    struct slice group = slice_of(user ? user : "");
    struct slice id = slice_cut(&group, ':');
    uint64_t uid;
    uint64_t gid;

    spec->user = user;
    if (!user || strcmp(user, "root") == 0)
        return true;
    if (slice_to_number(id, INT32_MAX, &uid) && slice_to_number(group.length ? group : id, INT32_MAX, &gid)) {
        spec->user = arena_format("%u:%u", (unsigned)uid, (unsigned)gid);
        return true;
    }
    message("--user cannot be \"%s\": write root, or numbers like 1000:1000", user);
    return false;
}

static bool read_port(const char *text, struct spec *spec)
{
    struct slice inside = slice_of(text);
    struct slice outside = slice_has(inside, ':') ? slice_cut(&inside, ':') : slice_of("0");
    uint64_t ports[2];

    if (!slice_to_number(inside, UINT16_MAX, &ports[0]) || !ports[0] ||
        !slice_to_number(outside, UINT16_MAX, &ports[1]))
        message("--publish cannot be \"%s\": write the sandbox's port, like 8080, or the host's too, like "
                "9000:8080",
                text);
    else if (spec->port_count == PUBLISHED_PORTS_MAX)
        message("a sandbox can publish at most %d ports", PUBLISHED_PORTS_MAX);
    else {
        spec->ports[spec->port_count++] = (struct spec_port){(uint16_t)ports[0], (uint16_t)ports[1]};
        return true;
    }
    return false;
}

static bool read_publish_address(const char *text, struct spec *spec)
{
    if (socket_address_parse(text ? text : "127.0.0.1", 0, &spec->publish_address) &&
        !spec->publish_address.ipv4.sin_port)
        return true;
    message("--publish-address cannot be \"%s\": write an IP address of the host, without a port", text);
    return false;
}

bool sandbox_options_to_spec(const struct sandbox_options *options, enum sandbox_purpose purpose,
                             const char *name, struct spec *spec)
{
    spec->identity.instance = random_id();
    snprintf(spec->identity.sandbox, sizeof spec->identity.sandbox, "%s",
             name ? name
                  : arena_format("%s-%.8s", purpose == FOR_A_CLIENT ? "mcp" : "run", random_id().text));
    spec->is_detached = purpose == FOR_KEEPS;
    spec->is_for_one_command = purpose == FOR_ONE_COMMAND || purpose == FOR_A_CHECK;
    spec->audit_path = options->audit;
    spec->has_tools = options->has_tools;

    bool is_right = read_policy(options, spec) && read_settings(options, &spec->settings) &&
                    read_gateway(&options->gateway, spec) && read_user(options->user, spec) &&
                    read_files(options, purpose, spec) &&
                    presets_apply(options->presets, spec->workspace, &spec->policy, &spec->variables);
    for (size_t i = 0; i < spec->settings.environment.count; i++)
        STRING_LIST_ADD(&spec->variables, spec->settings.environment.items[i]);
    for (size_t i = 0; i < options->variables.count; i++)
        is_right &= environment_add_named(&spec->variables, options->variables.items[i]);
    for (size_t i = 0; i < options->ports.count; i++)
        is_right &= read_port(options->ports.items[i], spec);
    is_right &= read_publish_address(options->publish_address, spec);
    spec->has_metrics = options->metrics != NULL;
    is_right &= !options->metrics || tcp_listen_parse_fixed("--metrics", options->metrics, &spec->metrics);
    is_right &= log_store_read_retention(&spec->log_retention);
    if (options->audit && strcmp(options->audit, "-") == 0) {
        message("--audit needs a file here, as standard output is the command's");
        return false;
    }
    return is_right && read_home(options->home, spec);
}

void sandbox_options_free(struct sandbox_options *options)
{
    (void)options;
}
