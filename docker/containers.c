#include "docker/containers.h"

#include "docker/recipe.h"
#include "init/protocol.h"
#include "sandbox/environment.h"
#include "sandbox/files/scratch.h"
#include "sandbox/state.h"
#include "system/host_link.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/*
 * Above what the policy lets the sidecar hold: its log's queue, its rules, and the kernel's socket buffers.
 */
#define SIDECAR_EXTRA_MIB 192

/* DeerFlow's. */
#define DEFAULT_MEMORY (2048 * (uint64_t)MIB)

static bool is_open(const struct layout *layout)
{
    return layout->spec->policy.mode == POLICY_OPEN;
}

/* The engine would keep a second, unbounded copy of what they print. A health check would skip our filter. */
static struct string_list create_command(const struct layout *layout, const char *role,
                                         const char *entry_point)
{
    struct string_list argv =
        ENGINE_COMMAND("create", "--rm", "--interactive", "--name", layout_name_of(layout, role),
                       "--cap-drop=ALL", "--security-opt=no-new-privileges", "--log-driver=none",
                       "--no-healthcheck", "--entrypoint", entry_point);

    layout_add_labels(layout, &argv, role);
    return argv;
}

/* --mount is a line of CSV. */
static const char *quoted_field(const char *key, const char *value)
{
    struct string_list pieces = {0};

    for (struct slice rest = slice_of(arena_format("%s=%s\"", key, value)); rest.length > 0;)
        STRING_LIST_ADD(&pieces, arena_copy(slice_cut(&rest, '"')));
    return arena_format("\"%s\"", string_list_join(pieces, "\"\""));
}

/* Each brings one Unix socket. */
static void add_links(const struct layout *layout, struct string_list *argv)
{
    const struct spec *spec = layout->spec;

    if (spec_has_inside_link(spec))
        STRING_LIST_ADD(argv, "--volumes-from", arena_format("%s:ro", layout_name_of(layout, "holder")));
    if (spec->inside.host_ports.count > 0)
        STRING_LIST_ADD(
            argv, "--mount",
            arena_format(
                "type=bind,%s,target=" HOST_LINK_PATH ",readonly",
                quoted_field("source",
                             host_path(&layout->host, state_host_link_path(spec->identity.instance.text)))));
}

struct child containers_create_sidecar(const struct layout *layout)
{
    const struct spec *spec = layout->spec;
    struct string_list argv = create_command(layout, "sidecar", RECIPE_SIDECAR_PATH);

    STRING_LIST_ADD(&argv, arena_format("--user=%d:%d", CONTAINER_USER, CONTAINER_USER), "--read-only",
                    "--cpus=1", "--pids-limit=128",
                    arena_format("--memory=%um", spec->policy.limits.memory_mib + SIDECAR_EXTRA_MIB),
                    "--sysctl=net.ipv4.ip_forward=0", "--network", layout_name_of(layout, "outer"), "--ip",
                    layout->sidecar_outer);
    for (size_t i = 0; i < spec->settings.ports.count; i++) {
        char *outside = arena_string(spec_outside_address(spec, spec->settings.ports.items[i].outside).text);
        if (spec->settings.ports.items[i].outside == 0)
            strrchr(outside, ':')[1] = '\0';
        STRING_LIST_ADD(&argv, "--publish", arena_format("%s:%zu", outside, RELAY_FIRST_PORT + i));
    }
    if (spec->has_metrics)
        STRING_LIST_ADD(&argv, "--publish",
                        arena_format("%s:%d", socket_address_format(&spec->metrics).text, METRICS_PORT));
    add_links(layout, &argv);
    STRING_LIST_ADD(&argv, layout->sidecar_image.id, "--channel");
    return engine_start(&layout->engine, argv);
}

/*
 * The engine fills this volume from the image. It is how init gets into the workload's, wherever that runs.
 */
static const char *init_volume(const struct layout *layout)
{
    struct string_list fields = {0};

    STRING_LIST_ADD(&fields, "type=volume,target=" INIT_FOLDER);
    string_list_add_all(&fields, layout->labels.items);
    return string_list_join(fields, ",volume-label=");
}

struct child containers_create_holder(const struct layout *layout)
{
    const struct spec *spec = layout->spec;
    struct string_list argv = create_command(layout, "holder", INIT_PATH);

    STRING_LIST_ADD(&argv, "--memory=32m", "--pids-limit=32", "--mount", init_volume(layout));
    if (is_open(layout) || !spec->inside.is_transparent) /* which must write resolv.conf, while it is root */
        STRING_LIST_ADD(&argv, "--read-only");
    if (is_open(layout)) {
        STRING_LIST_ADD(&argv, "--network=none", layout->init_image.id);
        return engine_start(&layout->engine, argv);
    }
    /* Without --dns, older engines forward lookups from the host, even on an internal network. */
    STRING_LIST_ADD(&argv, "--user=0:0", "--cap-add=NET_ADMIN", "--cap-add=SETUID", "--cap-add=SETGID",
                    "--cap-add=SETPCAP", "--dns=127.0.0.1", "--network", layout_name_of(layout, "inner"),
                    "--ip", layout->holder_address, layout->init_image.id, "hold",
                    spec->identity.instance.text, layout->sidecar_inner);
    if (spec_has_inside_link(spec))
        STRING_LIST_ADD(&argv, INIT_LINK_ARGUMENT);
    for (size_t i = 0; i < spec->settings.ports.count; i++)
        STRING_LIST_ADD(&argv, arena_format("%u", spec->settings.ports.items[i].inside));
    return engine_start(&layout->engine, argv);
}

static bool is_root(const struct spec *spec)
{
    return spec->settings.user && strcmp(spec->settings.user, "root") == 0;
}

static const char *uid_and_gid(const struct spec *spec)
{
    if (!spec->settings.user)
        return arena_format("%u:%u", getuid(), getgid());
    return is_root(spec) ? "0:0" : spec->settings.user;
}

/* `size` is 0 for the engine's default. */
static void add_tmpfs(const struct spec *spec, struct string_list *argv, const char *target, uint64_t size,
                      const char *mode)
{
    struct slice gid = slice_of(uid_and_gid(spec));
    struct slice uid = slice_cut(&gid, ':');

    STRING_LIST_ADD(argv, "--tmpfs",
                    arena_format("%s:exec,nosuid,nodev,mode=%s,uid=%.*s,gid=%s,size=%" PRIu64, target, mode,
                                 SLICE_ARGS(uid), gid.data, size));
}

static bool is_mounted(const struct spec *spec, const char *target)
{
    for (size_t i = 0; i < spec->mounts.count; i++) {
        if (strcmp(spec->mounts.items[i].target, target) == 0)
            return true;
    }
    return false;
}

/* Without a limit of the operator's, /tmp stays on the disk. /run always does: images keep folders there. */
static void add_scratch_folders(const struct spec *spec, struct string_list *argv)
{
    struct scratch_folders scratch = scratch_folders_of(spec, SANDBOX_HOME);

    for (const struct scratch_folder *folder = scratch.items;
         folder < scratch.items + COUNT_OF(scratch.items); folder++) {
        bool is_home = strcmp(folder->path, SANDBOX_HOME) == 0;

        if (is_mounted(spec, folder->path) || strcmp(folder->path, "/run") == 0 || (is_home && is_root(spec)))
            continue;
        if (strcmp(folder->path, "/dev/shm") == 0)
            STRING_LIST_ADD(
                argv, arena_format("--shm-size=%" PRIu64, folder->size ? folder->size : DEFAULT_MEMORY / 4));
        else if (is_home)
            add_tmpfs(spec, argv, folder->path, folder->size ? folder->size : DEFAULT_MEMORY / 2, "755");
        else if (folder->size)
            add_tmpfs(spec, argv, folder->path, folder->size, "1777");
    }
}

static void add_mounts(const struct layout *layout, struct string_list *argv)
{
    const struct spec *spec = layout->spec;

    STRING_LIST_ADD(argv, "--volumes-from", arena_format("%s:ro", layout_name_of(layout, "holder")));
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct mount *mount = &spec->mounts.items[i];
        if (mount->access == MOUNT_TMPFS) {
            add_tmpfs(spec, argv, mount->target, mount->size, "755");
            continue;
        }
        const char *shown = mount->access == MOUNT_HIDDEN ? mount->stand_in : mount->source;
        const char *source = shown ? host_path(&layout->host, shown) : "/dev/null";

        STRING_LIST_ADD(argv, "--mount",
                        arena_format("type=bind,%s,%s%s", quoted_field("source", source),
                                     quoted_field("target", mount->target),
                                     mount->access == MOUNT_WRITABLE ? "" : ",readonly"));
    }
    add_scratch_folders(spec, argv);
    STRING_LIST_ADD(argv, "--workdir", spec->working_folder);
}

static void add_user(const struct spec *spec, struct string_list *argv)
{
    STRING_LIST_ADD(argv, "--user", uid_and_gid(spec));

    /* What images need to set up files and switch users, and init to end those users' processes. Never
     * NET_RAW or NET_ADMIN. */
    if (is_root(spec))
        STRING_LIST_ADD(argv, "--cap-add=CHOWN", "--cap-add=FOWNER", "--cap-add=SETUID", "--cap-add=SETGID",
                        "--cap-add=DAC_OVERRIDE", "--cap-add=KILL");
    if (!is_root(spec) || spec->kept_home)
        STRING_LIST_ADD(argv, "--env=HOME=" SANDBOX_HOME);
}

static void add_network(const struct layout *layout, struct string_list *argv)
{
    if (is_open(layout))
        return;
    struct string_list variables = environment_for_proxy(layout->spec, layout->sidecar_inner);

    /* docker fills in each proxy variable that is not named from its config file, passwords and all. */
    STRING_LIST_ADD(argv, "--network", arena_format("container:%s", layout_name_of(layout, "holder")),
                    "--env=FTP_PROXY", "--env=ftp_proxy");
    for (size_t i = 0; i < variables.count; i++)
        STRING_LIST_ADD(argv, "--env", variables.items[i]);
}

/* The defaults are DeerFlow's. The engine refuses a limit above the cores that it has. */
static void add_resources(const struct layout *layout, struct string_list *argv)
{
    const struct resources *wanted = &layout->spec->settings.resources;
    unsigned long long memory = wanted->memory ? wanted->memory : DEFAULT_MEMORY;
    unsigned cores = 1000 * (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    unsigned millicpus = wanted->millicpus ? wanted->millicpus : 2000;

    STRING_LIST_ADD(argv, arena_format("--memory=%llu", memory), arena_format("--memory-swap=%llu", memory),
                    arena_format("--cpus=%.3f", (millicpus < cores ? millicpus : cores) / 1000.0),
                    arena_format("--pids-limit=%u", wanted->processes ? wanted->processes : 512));
}

/* All are set, so that none can come from the image. */
static void add_init_config(const struct spec *spec, struct string_list *argv)
{
    bool is_the_operator = strtoul(uid_and_gid(spec), NULL, 10) == getuid();
    struct string_list variables = environment_for_init(spec);
    struct string_list folders = {0};

    for (size_t i = 0; !is_the_operator && getuid() != 0 && i < spec->mounts.count; i++) {
        if (spec->mounts.items[i].access == MOUNT_WRITABLE && !spec->mounts.items[i].is_guard)
            STRING_LIST_ADD(&folders, spec->mounts.items[i].target);
    }
    STRING_LIST_ADD(&variables,
                    arena_format(INIT_CONFIG_OPEN_FILES "=%u", spec->settings.resources.open_files),
                    INIT_CONFIG_PROCESSES "=0", INIT_CONFIG_DATA_BYTES "=0",
                    arena_format(INIT_CONFIG_OPERATOR_UID "=%u", getuid()),
                    arena_format(INIT_CONFIG_OPERATOR_GID "=%u", getgid()),
                    arena_format(INIT_CONFIG_STARTED_AT "=%lld", (long long)time(NULL)),
                    arena_format(INIT_CONFIG_SHARED_FOLDERS "=%s", string_list_join(folders, "\n")));
    for (size_t i = 0; i < variables.count; i++)
        STRING_LIST_ADD(argv, "--env", variables.items[i]);
}

struct child containers_create_workload(const struct layout *layout)
{
    const struct spec *spec = layout->spec;
    struct string_list argv = create_command(layout, "workload", INIT_PATH);

    add_resources(layout, &argv);
    add_init_config(spec, &argv);
    add_mounts(layout, &argv);
    add_user(spec, &argv);
    add_network(layout, &argv);
    struct string_list variables = environment_of_spec(spec);
    engine_name_variables(&argv, variables);
    STRING_LIST_ADD(&argv, layout->workload_image.id, "idle",
                    is_open(layout) ? "open" : spec->identity.instance.text);
    if (!spec->is_for_one_command)
        string_list_add_all(&argv, spec->background_command.count > 0 ? spec->background_command.items
                                                                      : layout->workload_image.command.items);
    return engine_spawn(&layout->engine, (struct child_plan){.argv = argv}, variables);
}

void containers_settle_workload(const struct layout *layout)
{
    const struct spec *spec = layout->spec;

    engine_run(&layout->engine,
               ENGINE_COMMAND("exec", "--user=0:0", "--workdir=/", layout_name_of(layout, "workload"),
                              INIT_PATH, "settle", uid_and_gid(spec), spec->user_name, spec->home));
}
