#include "docker/containers.h"

#include "docker/client_process.h"
#include "docker/workload_limits.h"
#include "docker/workload_mounts.h"
#include "init/protocol.h"
#include "sandbox/environment.h"
#include "sandbox/state.h"
#include "system/host_link.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Above what the policy lets the sidecar hold: its log's queue, its rules, and the kernel's socket buffers.
 */
#define SIDECAR_EXTRA_MIB 192

/* The two parts of the API's settings. */
struct container {
    const char *role;
    json_t *config;
    json_t *host_config;
};

static bool is_open(const struct layout *layout)
{
    return layout->spec->policy.mode == POLICY_OPEN;
}

/*
 * Under Snap, no-new-privileges stops the change of AppArmor profile that starts a container; our programs
 * set it themselves. Under SELinux, labels would have to be put on the operator's files.
 */
static json_t *security_options(const struct engine_facts *facts)
{
    struct string_list options = {0};

    if (!facts->is_snap)
        STRING_LIST_ADD(&options, "no-new-privileges");
    if (facts->has_selinux)
        STRING_LIST_ADD(&options, "label=disable");
    return json_from_strings(options);
}

/*
 * The engine would keep a second, unbounded copy of what they print. A health check would skip our filter.
 * The holder is in the workload's user namespace: were it in one below, the workload's root would have every
 * capability there.
 */
static struct container container_for(const struct layout *layout, const char *role,
                                      const struct image *image, const char *program,
                                      struct string_list arguments)
{
    return (struct container){role,
                              json_pack("{ss s[s] so so sb sb sb sb sb s{s[s]}}", "Image", image->id,
                                        "Entrypoint", program, "Cmd", engine_texts(arguments), "Labels",
                                        layout_labels_of(layout, role), "OpenStdin", true, "StdinOnce", true,
                                        "AttachStdin", true, "AttachStdout", true, "AttachStderr", true,
                                        "Healthcheck", "Test", "NONE"),
                              json_pack("{sb s[s] so s{ss} ss s[] s[]}", "AutoRemove", true, "CapDrop", "ALL",
                                        "SecurityOpt", security_options(&layout->facts), "LogConfig", "Type",
                                        "none", "UsernsMode", "host", "Binds", "Mounts")};
}

static struct engine_call create(const struct layout *layout, struct container container)
{
    json_object_set_new(container.config, "HostConfig", container.host_config);
    return engine_begin(
        &layout->engine,
        arena_format("POST /containers/create?name=%s", layout_name_of(layout, container.role)),
        container.config);
}

static void set_user(struct container container, struct user_ids ids)
{
    json_object_set_new(container.config, "User", json_string(workload_user_format(ids)));
}

static void add_capabilities(struct container container, const char *const *names)
{
    struct string_list list = {0};

    string_list_add_all(&list, names);
    json_object_set_new(container.host_config, "CapAdd", json_from_strings(list));
}

static void join_network(const struct layout *layout, struct container container, const char *role,
                         const char *address)
{
    const char *network = layout_name_of(layout, role);

    json_object_set_new(container.host_config, "NetworkMode", json_string(network));
    json_object_set_new(
        container.config, "NetworkingConfig",
        json_pack("{s{s{s{ss}}}}", "EndpointsConfig", network, "IPAMConfig", "IPv4Address", address));
}

/*
 * Only the holder's image may fill it. Podman does so at a start and not before, and the workload's comes
 * later. If `gc` has removed it under a killed launcher's last call, Docker makes it again, with these
 * labels.
 */
static void mount_volume(const struct layout *layout, struct container container, bool is_holder)
{
    const char *name = layout_name_of(layout, "init");

    if (layout->facts.is_podman)
        json_array_append_new(json_object_get(container.host_config, "Binds"),
                              json_sprintf("%s:" INIT_FOLDER "%s", name, is_holder ? "" : ":ro"));
    else
        json_array_append_new(json_object_get(container.host_config, "Mounts"),
                              json_pack("{ss ss ss sb s{sb so}}", "Type", "volume", "Source", name, "Target",
                                        INIT_FOLDER, "ReadOnly", !is_holder, "VolumeOptions", "NoCopy",
                                        !is_holder, "Labels", layout_labels_of(layout, "init")));
}

/* The seal and the sidecar need Linux's own network stack. */
static void keep_out_of_gvisor(const struct layout *layout, struct container container)
{
    if (layout_is_gvisor(layout->facts.default_runtime))
        json_object_set_new(container.host_config, "Runtime", json_string("runc"));
}

struct engine_call containers_create_volume(const struct layout *layout)
{
    return engine_begin(&layout->engine, "POST /volumes/create",
                        json_pack("{ss so}", "Name", layout_name_of(layout, "init"), "Labels",
                                  layout_labels_of(layout, "init")));
}

struct engine_call containers_create_keepalive(const struct layout *layout)
{
    struct string_list arguments = {0};

    STRING_LIST_ADD(&arguments, "lend");
    struct container keepalive =
        container_for(layout, "keepalive", &layout->init_image, INIT_PATH, arguments);

    set_user(keepalive, (struct user_ids){CONTAINER_USER, CONTAINER_USER});
    json_object_update_new(keepalive.host_config,
                           json_pack("{sb ss}", "ReadonlyRootfs", true, "NetworkMode", "bridge"));
    return create(layout, keepalive);
}

static void publish(struct container container, struct address_text outside, size_t inside)
{
    const char *port = arena_format("%zu/tcp", inside);
    struct slice number = slice_tail(slice_of(outside.text), ':');
    size_t brackets = outside.text[0] == '[' ? 1 : 0;
    struct slice host = {outside.text + brackets, (size_t)(number.data - outside.text) - 1 - 2 * brackets};

    json_object_set_new(json_object_get(container.config, "ExposedPorts"), port, json_object());
    json_object_set_new(json_object_get(container.host_config, "PortBindings"), port,
                        json_pack("[{ss ss}]", "HostIp", arena_copy(host), "HostPort",
                                  slice_equals(number, "0") ? "" : number.data));
}

struct engine_call containers_create_sidecar(const struct layout *layout)
{
    const struct spec *spec = layout->spec;
    struct string_list arguments = {0};

    STRING_LIST_ADD(&arguments, "--channel");
    struct container sidecar =
        container_for(layout, "sidecar", &layout->sidecar_image, RECIPE_SIDECAR_PATH, arguments);

    set_user(sidecar, (struct user_ids){CONTAINER_USER, CONTAINER_USER});
    keep_out_of_gvisor(layout, sidecar);
    join_network(layout, sidecar, "outer", layout->sidecar_outer);
    workload_limits_set(
        &layout->facts, sidecar.host_config,
        (struct resources){.memory = (uint64_t)(spec->policy.limits.memory_mib + SIDECAR_EXTRA_MIB) * MIB,
                           .millicpus = 1000,
                           .processes = 128});
    json_object_update_new(sidecar.host_config, json_pack("{sb s{ss} s{}}", "ReadonlyRootfs", true, "Sysctls",
                                                          "net.ipv4.ip_forward", "0", "PortBindings"));
    json_object_set_new(sidecar.config, "ExposedPorts", json_object());
    for (size_t i = 0; i < spec->settings.ports.count; i++)
        publish(sidecar, spec_outside_address(spec, spec->settings.ports.items[i].outside),
                RELAY_FIRST_PORT + i);
    if (spec->has_metrics)
        publish(sidecar, socket_address_format(&spec->metrics), METRICS_PORT);

    /* Each of these brings one Unix socket. */
    if (spec_has_inside_link(spec))
        mount_volume(layout, sidecar, false);
    if (spec->inside.host_ports.count > 0)
        workload_mounts_bind(sidecar.host_config,
                             host_path(&layout->host, state_host_link_path(spec->identity.instance.text)),
                             HOST_LINK_PATH, false);
    return create(layout, sidecar);
}

static struct string_list holder_arguments(const struct layout *layout)
{
    const struct spec *spec = layout->spec;
    struct string_list arguments = {0};

    if (is_open(layout)) {
        STRING_LIST_ADD(&arguments, "lend");
        return arguments;
    }
    STRING_LIST_ADD(&arguments, "hold", spec->identity.instance.text, layout->sidecar_inner);
    if (spec_has_inside_link(spec))
        STRING_LIST_ADD(&arguments, INIT_LINK_ARGUMENT);
    for (size_t i = 0; i < spec->settings.ports.count; i++)
        STRING_LIST_ADD(&arguments, arena_format("%u", spec->settings.ports.items[i].inside));
    return arguments;
}

/* Docker does these by itself. */
static json_t *network_settings_for_podman(const struct engine_facts *facts)
{
    bool has_ipv6 = facts->is_elsewhere || access("/proc/sys/net/ipv6", F_OK) == 0;

    return json_pack("{ss ss*}", "net.ipv4.ip_unprivileged_port_start", "0",
                     "net.ipv6.conf.eth0.disable_ipv6", has_ipv6 ? "1" : NULL);
}

struct engine_call containers_create_holder(const struct layout *layout)
{
    struct container holder =
        container_for(layout, "holder", &layout->init_image, INIT_PATH, holder_arguments(layout));
    bool writes_resolver = !is_open(layout) && layout->spec->inside.is_transparent;

    mount_volume(layout, holder, true);
    keep_out_of_gvisor(layout, holder);
    workload_limits_set(&layout->facts, holder.host_config,
                        (struct resources){.memory = 32 * MIB, .processes = 32});
    json_object_set_new(holder.host_config, "ReadonlyRootfs", json_boolean(!writes_resolver));
    json_object_set_new(
        holder.config, "Env",
        json_pack("[o]", json_sprintf(INIT_CONFIG_READABLE "=%d", layout_has_gvisor(layout))));
    set_user(holder, (struct user_ids){0, 0});
    if (is_open(layout)) {
        json_object_set_new(holder.host_config, "NetworkMode", json_string("none"));
        return create(layout, holder);
    }
    join_network(layout, holder, "inner", layout->holder_address);

    if (layout->facts.is_podman)
        json_object_set_new(holder.host_config, "Sysctls", network_settings_for_podman(&layout->facts));

    /* Under userns-remap, its volume and resolv.conf belong to another root. */
    add_capabilities(holder,
                     (const char *const[]){"NET_ADMIN", "SETUID", "SETGID", "SETPCAP",
                                           layout->facts.remapped_root ? "DAC_OVERRIDE" : NULL, NULL});

    /* Without this, older engines forward lookups from the host, even on an internal network. */
    json_object_set_new(holder.host_config, "Dns", json_pack("[s]", "127.0.0.1"));
    return create(layout, holder);
}

/* Where the workload's user is not the operator, init sees to it that the operator can use what it leaves. */
static const char *shared_folders(const struct layout *layout)
{
    const struct mounts *mounts = &layout->spec->mounts;
    const struct workload_user *user = &layout->user;
    bool may_leave_others_files = user->has_root_capabilities || user->ids.uid != user->operator.uid;
    struct string_list folders = {0};

    for (size_t i = 0; may_leave_others_files && getuid() != 0 && i < mounts->count; i++) {
        if (mounts->items[i].access == MOUNT_WRITABLE && !mounts->items[i].is_guard)
            STRING_LIST_ADD(&folders, mounts->items[i].target);
    }
    return string_list_join(folders, "\n");
}

/* All are set, so that none can come from the image. */
static struct string_list init_config(const struct layout *layout)
{
    const struct resources *wanted = &layout->spec->settings.resources;
    struct string_list variables = environment_for_init(layout->spec);

    STRING_LIST_ADD(
        &variables, arena_format(INIT_CONFIG_OPEN_FILES "=%u", wanted->open_files),
        arena_string(INIT_CONFIG_PROCESSES "=0"),
        arena_format(INIT_CONFIG_DATA_BYTES "=%" PRIu64, layout->facts.limits_memory ? 0 : wanted->memory),
        arena_format(INIT_CONFIG_MARKS_UNREAD "=%d", layout->facts.is_podman),
        arena_format(INIT_CONFIG_OPERATOR_UID "=%u", layout->user.operator.uid),
        arena_format(INIT_CONFIG_OPERATOR_GID "=%u", layout->user.operator.gid),
        arena_format(INIT_CONFIG_STARTED_AT "=%lld", (long long)time(NULL)),
        arena_format(INIT_CONFIG_SHARED_FOLDERS "=%s", shared_folders(layout)),
        arena_format(INIT_CONFIG_SIDECAR "=%s",
                     layout_has_gvisor(layout) && !is_open(layout) ? layout->sidecar_inner : ""));
    return variables;
}

static json_t *workload_variables(const struct layout *layout)
{
    const struct spec *spec = layout->spec;
    struct string_list variables = init_config(layout);

    if (!layout->user.has_root_capabilities || spec->kept_home)
        STRING_LIST_ADD(&variables, "HOME=" SANDBOX_HOME);

    /* Programs take uid 0 for a root that can give files away, and that nothing confines. */
    if (layout->user.ids.uid == 0 && !layout->user.has_root_capabilities)
        STRING_LIST_ADD(&variables, "TAR_OPTIONS=--no-same-owner", "IS_SANDBOX=1");
    if (!is_open(layout))
        string_list_add_all(&variables, environment_for_proxy(spec, layout->sidecar_inner).items);
    string_list_add_all(&variables, layout_hide_variables(environment_of_spec(spec)).items);
    return engine_texts(variables);
}

struct engine_call containers_create_workload(const struct layout *layout)
{
    const struct spec *spec = layout->spec;
    struct string_list arguments = {0};

    STRING_LIST_ADD(&arguments, "idle", is_open(layout) ? "open" : spec->identity.instance.text);
    if (!spec->is_for_one_command)
        string_list_add_all(&arguments, spec->background_command.count > 0
                                            ? spec->background_command.items
                                            : layout->workload_image.command.items);
    struct container workload =
        container_for(layout, "workload", &layout->workload_image, INIT_PATH, arguments);

    set_user(workload, layout->user.ids);

    /* What images need to set up files and switch users, and init to end those users' processes. Never
     * NET_RAW or NET_ADMIN. */
    if (layout->user.has_root_capabilities)
        add_capabilities(workload, (const char *const[]){"CHOWN", "FOWNER", "SETUID", "SETGID",
                                                         "DAC_OVERRIDE", "KILL", NULL});
    if (spec->settings.runtime)
        json_object_set_new(workload.host_config, "Runtime", json_string(spec->settings.runtime));
    json_object_set_new(workload.host_config, "NetworkMode",
                        is_open(layout) ? json_string("default")
                                        : json_sprintf("container:%s", layout_name_of(layout, "holder")));
    workload_limits_set(&layout->facts, workload.host_config, workload_limits_of(layout));
    mount_volume(layout, workload, false);
    workload_mounts_add(layout, workload.host_config);
    json_object_set_new(workload.config, "WorkingDir", engine_text(spec->working_folder));
    json_object_set_new(workload.config, "Env", workload_variables(layout));
    return create(layout, workload);
}

struct child containers_settle_workload(const struct layout *layout)
{
    const char *owner_of_the_image = layout->facts.remapped_root ? layout->facts.remapped_root : "0:0";
    struct string_list command = {0};

    STRING_LIST_ADD(&command, INIT_PATH, "settle", workload_user_format(layout->user.ids),
                    layout->spec->user_name, layout->spec->home);

    /* The image's root, and the entry that Podman makes up, have another home. */
    if (!layout->user.has_root_capabilities && (layout->user.ids.uid == 0 || layout->facts.is_podman))
        STRING_LIST_ADD(&command, "first");
    return client_process_execute(
        &layout->engine, layout_name_of(layout, "workload"),
        json_pack("{so ss ss}", "Cmd", engine_texts(command), "User", owner_of_the_image, "WorkingDir", "/"),
        (const int[]){CHILD_NOTHING, CHILD_NOTHING, CHILD_NOTHING}, NULL);
}
