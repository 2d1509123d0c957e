#include "docker/containers.h"

#include "docker/recipe.h"
#include "sandbox/environment.h"
#include "sandbox/init/protocol.h"

#include <string.h>
#include <unistd.h>

/*
 * Above what the policy lets the sidecar hold: its log's queue, its rules, and the kernel's socket buffers.
 */
#define SIDECAR_EXTRA_MIB 192

static bool is_open(const struct layout *layout)
{
    return layout->spec->policy.mode == POLICY_OPEN;
}

/* The engine would keep a second, unbounded copy of what they print. A health check would skip our filter. */
static struct words create_command(const struct layout *layout, const char *role, const char *entry_point)
{
    struct words argv =
        ENGINE_COMMAND("create", "--rm", "--interactive", "--name", layout_name_of(layout, role),
                       "--cap-drop=ALL", "--security-opt=no-new-privileges", "--log-driver=none",
                       "--no-healthcheck", "--entrypoint", entry_point);

    layout_add_labels(layout, &argv, role);
    return argv;
}

struct child containers_create_sidecar(const struct layout *layout)
{
    const struct spec *spec = layout->spec;
    struct words argv = create_command(layout, "sidecar", RECIPE_SIDECAR_PATH);

    WORDS_ADD(&argv, keep_format("--user=%d:%d", ARCHIVE_USER, ARCHIVE_USER), "--read-only", "--cpus=1",
              "--pids-limit=128",
              keep_format("--memory=%um", spec->policy.limits.memory_mib + SIDECAR_EXTRA_MIB),
              "--sysctl=net.ipv4.ip_forward=0", "--network", layout_name_of(layout, "outer"), "--ip",
              layout->sidecar_outer);
    for (size_t i = 0; i < spec->port_count; i++) {
        char *outside = keep_slice(slice_of(spec_outside_address(spec, spec->ports[i].outside).text));
        if (spec->ports[i].outside == 0)
            strrchr(outside, ':')[1] = '\0';
        WORDS_ADD(&argv, "--publish", keep_format("%s:%zu", outside, RELAY_FIRST_PORT + i));
    }
    if (spec->has_metrics)
        WORDS_ADD(&argv, "--publish",
                  keep_format("%s:%d", socket_address_format(&spec->metrics).text, METRICS_PORT));
    WORDS_ADD(&argv, layout->sidecar_image.id, "--channel");
    return engine_start(argv, (struct words){0});
}

/*
 * The engine fills this volume from the image. It is how init gets into the workload's, wherever that runs.
 */
static const char *init_volume(const struct layout *layout)
{
    struct words fields = {0};

    WORDS_ADD(&fields, "type=volume,target=" INIT_FOLDER);
    words_add_all(&fields, layout->labels.items);
    return words_join(fields, ",volume-label=");
}

struct child containers_create_holder(const struct layout *layout)
{
    const struct spec *spec = layout->spec;
    struct words argv = create_command(layout, "holder", INIT_PATH);

    WORDS_ADD(&argv, "--read-only", "--memory=32m", "--pids-limit=32", "--mount", init_volume(layout));
    if (is_open(layout)) {
        WORDS_ADD(&argv, "--network=none", layout->sidecar_image.id);
        return engine_start(argv, (struct words){0});
    }
    /* Without --dns, older engines forward lookups from the host, even on an internal network. */
    WORDS_ADD(&argv, "--user=0:0", "--cap-add=NET_ADMIN", "--cap-add=SETUID", "--cap-add=SETGID",
              "--cap-add=SETPCAP", "--dns=127.0.0.1", "--network", layout_name_of(layout, "inner"), "--ip",
              layout->holder_address, layout->sidecar_image.id, "hold", spec->identity.instance.text,
              layout->sidecar_inner);
    for (size_t i = 0; i < spec->port_count; i++)
        WORDS_ADD(&argv, keep_format("%u", spec->ports[i].inside));
    return engine_start(argv, (struct words){0});
}

/* --mount is a line of CSV. */
static const char *quoted_field(const char *key, const char *value)
{
    struct words pieces = {0};

    for (struct slice rest = slice_of(keep_format("%s=%s\"", key, value)); rest.length > 0;)
        WORDS_ADD(&pieces, keep_slice(slice_cut(&rest, '"')));
    return keep_format("\"%s\"", words_join(pieces, "\"\""));
}

static bool is_root(const struct spec *spec)
{
    return spec->user && strcmp(spec->user, "root") == 0;
}

static const char *uid_and_gid(const struct spec *spec)
{
    if (!spec->user)
        return keep_format("%u:%u", getuid(), getgid());
    return is_root(spec) ? "0:0" : spec->user;
}

/* `size` is 0 for the engine's default. */
static void add_fresh_folder(const struct spec *spec, struct words *argv, const char *target, uint64_t size)
{
    struct slice gid = slice_of(uid_and_gid(spec));
    struct slice uid = slice_cut(&gid, ':');

    WORDS_ADD(argv, "--tmpfs",
              keep_format("%s:exec,nosuid,nodev,mode=755,uid=%.*s,gid=%s%s", target, SLICE_ARGS(uid),
                          gid.data, size ? keep_format(",size=%llu", (unsigned long long)size) : ""));
}

static void add_mounts(const struct layout *layout, struct words *argv)
{
    const struct spec *spec = layout->spec;

    WORDS_ADD(argv, "--volumes-from", keep_format("%s:ro", layout_name_of(layout, "holder")));
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct mount *mount = &spec->mounts.items[i];
        if (mount->access == MOUNT_TMPFS) {
            add_fresh_folder(spec, argv, mount->target, mount->size);
            continue;
        }
        const char *source =
            mount->access == MOUNT_HIDDEN ? "/dev/null" : host_path(&layout->host, mount->source);

        WORDS_ADD(argv, "--mount",
                  keep_format("type=bind,%s,%s%s", quoted_field("source", source),
                              quoted_field("target", mount->target),
                              mount->access == MOUNT_WRITABLE ? "" : ",readonly"));
    }
    WORDS_ADD(argv, "--workdir", spec->working_folder);
}

static void add_user(const struct spec *spec, struct words *argv)
{
    WORDS_ADD(argv, "--user", uid_and_gid(spec));

    /* What images need to set up files and switch users at their start; never NET_RAW or NET_ADMIN. */
    if (is_root(spec))
        WORDS_ADD(argv, "--cap-add=CHOWN", "--cap-add=FOWNER", "--cap-add=SETUID", "--cap-add=SETGID",
                  "--cap-add=DAC_OVERRIDE");
    if (!is_root(spec) || spec->kept_home)
        WORDS_ADD(argv, "--env=HOME=" SANDBOX_HOME);
    if (!is_root(spec) && !spec->kept_home)
        add_fresh_folder(spec, argv, SANDBOX_HOME, 0);
}

static void add_network(const struct layout *layout, struct words *argv)
{
    if (is_open(layout))
        return;
    struct words variables = environment_for_proxy(layout->sidecar_inner);

    /* docker fills in each proxy variable that is not named from its config file, passwords and all. */
    WORDS_ADD(argv, "--network", keep_format("container:%s", layout_name_of(layout, "holder")),
              "--env=FTP_PROXY", "--env=ftp_proxy");
    for (size_t i = 0; i < variables.count; i++)
        WORDS_ADD(argv, "--env", variables.items[i]);
}

/* The defaults are DeerFlow's. The engine refuses a limit above the cores that it has. */
static void add_resources(const struct layout *layout, struct words *argv)
{
    const struct resources *wanted = &layout->spec->settings.resources;
    unsigned long long memory = wanted->memory ? wanted->memory : 2048 * (uint64_t)MIB;
    unsigned cores = 1000 * (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    unsigned millicpus = wanted->millicpus ? wanted->millicpus : 2000;

    WORDS_ADD(argv, keep_format("--memory=%llu", memory), keep_format("--memory-swap=%llu", memory),
              keep_format("--cpus=%.3f", (millicpus < cores ? millicpus : cores) / 1000.0),
              keep_format("--pids-limit=%u", wanted->processes ? wanted->processes : 512));
}

/* All are set, so that none can come from the image. */
static void add_terms(const struct spec *spec, struct words *argv)
{
    bool is_the_operator = strtoul(uid_and_gid(spec), NULL, 10) == getuid();
    struct words terms = environment_for_permits(&spec->settings);
    struct words folders = {0};

    for (size_t i = 0; !is_the_operator && getuid() != 0 && i < spec->mounts.count; i++) {
        if (spec->mounts.items[i].access == MOUNT_WRITABLE && !spec->mounts.items[i].is_guard)
            WORDS_ADD(&folders, spec->mounts.items[i].target);
    }
    WORDS_ADD(&terms, keep_format(TERM_OPEN_FILES "=%u", spec->settings.resources.open_files),
              TERM_PROCESSES "=0", TERM_DATA_BYTES "=0", keep_format(TERM_OPERATOR_UID "=%u", getuid()),
              keep_format(TERM_OPERATOR_GID "=%u", getgid()),
              keep_format(TERM_STARTED_AT "=%lld", (long long)time(NULL)),
              keep_format(TERM_SHARED_FOLDERS "=%s", words_join(folders, "\n")));
    for (size_t i = 0; i < terms.count; i++)
        WORDS_ADD(argv, "--env", terms.items[i]);
}

struct child containers_create_workload(const struct layout *layout)
{
    const struct spec *spec = layout->spec;
    struct words argv = create_command(layout, "workload", INIT_PATH);

    add_resources(layout, &argv);
    add_terms(spec, &argv);
    add_mounts(layout, &argv);
    add_user(spec, &argv);
    add_network(layout, &argv);
    engine_name_variables(&argv, spec->variables);
    WORDS_ADD(&argv, layout->workload_image.id, "idle",
              is_open(layout) ? "open" : spec->identity.instance.text);
    if (!spec->is_for_one_command)
        words_add_all(&argv,
                      spec->service.count > 0 ? spec->service.items : layout->workload_image.command.items);
    return engine_start(argv, spec->variables);
}
