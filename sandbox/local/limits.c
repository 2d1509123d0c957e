#include "sandbox/local/limits.h"

#include "base/notice.h"
#include "init/protocol.h"
#include "sandbox/state.h"
#include "system/path.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ROOT "/sys/fs/cgroup"
#define CPU_PERIOD_US 100000
#define REMOVAL_TRIES 500

static bool is_unified(void)
{
    return access(ROOT "/cgroup.controllers", F_OK) == 0;
}

static bool has_word(struct slice words, char separator, const char *wanted)
{
    while (words.length > 0) {
        if (slice_equals(slice_trim(slice_cut(&words, separator)), wanted))
            return true;
    }
    return false;
}

static struct slice read_text(const char *path)
{
    char *text = arena_alloc(8 * KIB);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = read(fd, text, 8 * KIB - 1);

    close(fd);
    return (struct slice){text, count > 0 ? (size_t)count : 0};
}

static bool write_text(const char *folder, const char *name, const char *text)
{
    int fd = open(arena_format("%s/%s", folder, name), O_WRONLY | O_CLOEXEC);
    bool is_written = fd >= 0 && write(fd, text, strlen(text)) > 0;

    close(fd);
    return is_written;
}

/* This process's cgroup, or NULL. Lines are NUMBER:CONTROLLERS:PATH, and version 2 names no controller. */
static const char *own_cgroup(const char *controller)
{
    for (struct slice lines = read_text("/proc/self/cgroup"); lines.length > 0;) {
        struct slice path = slice_cut(&lines, '\n');
        slice_cut(&path, ':');
        struct slice controllers = slice_cut(&path, ':');
        if (is_unified() ? controllers.length == 0 : has_word(controllers, ',', controller))
            return path_tidy(arena_format(ROOT "/%s/%.*s", is_unified() ? "" : controller, SLICE_ARGS(path)));
    }
    return NULL;
}

static bool is_delegated(const char *folder)
{
    struct stat status;

    return (geteuid() != 0 && stat(folder, &status) == 0 && status.st_uid == geteuid()) ||
           getxattr(folder, "trusted.delegate", NULL, 0) > 0 ||
           getxattr(folder, "user.delegate", NULL, 0) > 0;
}

/*
 * In version 2 a cgroup with processes cannot hand controllers down, so ours goes beside this process's own.
 */
static const char *find_parent(const char *controller)
{
    const char *own = own_cgroup(controller);

    if (!own || !is_unified())
        return own;
    const char *parent = strcmp(own, ROOT) == 0 ? own : path_parent(own);
    bool has_controller =
        has_word(read_text(arena_format("%s/cgroup.subtree_control", parent)), ' ', controller);
    return has_controller && (parent == own || is_delegated(parent)) ? parent : NULL;
}

/* Returns the cgroup if the limit holds, or NULL. `files` has the names in version 1 and in version 2. */
static const char *set_limit(struct sandbox *sandbox, struct limits *limits, const char *controller,
                             const char *const files[2], const char *value)
{
    const char *parent = find_parent(controller);
    const char *folder = parent ? arena_format("%s/postern-%s", parent, sandbox->state.instance) : NULL;
    struct error error = {0};

    if (!folder || access(parent, W_OK) != 0)
        return NULL;
    STRING_LIST_ADD(&sandbox->state.cgroups, arena_format("%s=%s", controller, folder));
    if (!state_save(&sandbox->state, &error)) {
        notice("%s", error_cause(&error).text);
        error_clear(&error);
        return NULL;
    }
    if ((mkdir(folder, 0755) != 0 && errno != EEXIST) ||
        !write_text(folder, files[is_unified() ? 1 : 0], value))
        return NULL;
    STRING_LIST_ADD(&limits->cgroups, arena_format("%s/cgroup.procs", folder));
    return folder;
}

static void limit_memory(struct sandbox *sandbox, struct limits *limits, uint64_t bytes)
{
    const char *value = arena_format("%llu", (unsigned long long)bytes);
    const char *folder = set_limit(sandbox, limits, "memory",
                                   (const char *const[]){"memory.limit_in_bytes", "memory.max"}, value);

    if (folder) { /* these files are missing where swap is not counted */
        write_text(folder, "memory.memsw.limit_in_bytes", value);
        write_text(folder, "memory.swap.max", "0");
        return;
    }
    STRING_LIST_ADD(&limits->init_config, arena_format(INIT_CONFIG_DATA_BYTES "=%s", value));
    notice("warning: no memory cgroup is delegated here, so the memory limit holds only for each process's "
           "own data, and allocations fail at it");
}

struct limits limits_apply(struct sandbox *sandbox)
{
    const struct resources *wanted = &sandbox->spec->settings.resources;
    const char *processes = arena_format("%u", wanted->processes);
    struct limits limits = {0};
    struct rlimit files;

    if (wanted->memory)
        limit_memory(sandbox, &limits, wanted->memory);
    if (wanted->millicpus &&
        !set_limit(sandbox, &limits, "cpu", (const char *const[]){"cpu.cfs_quota_us", "cpu.max"},
                   arena_format("%u", wanted->millicpus * (CPU_PERIOD_US / 1000))))
        notice("warning: the limit on CPUs is not applied, as no cpu cgroup is delegated here");
    if (wanted->processes &&
        !set_limit(sandbox, &limits, "pids", (const char *const[]){"pids.max", "pids.max"}, processes)) {
        STRING_LIST_ADD(&limits.init_config, arena_format(INIT_CONFIG_PROCESSES "=%s", processes));
        if (getuid() == 0)
            notice("warning: the limit on processes is not applied, as no pids cgroup is delegated here, "
                   "and root is above the rlimit");
    }
    if (wanted->open_files && getrlimit(RLIMIT_NOFILE, &files) == 0 && wanted->open_files > files.rlim_max)
        notice("warning: the limit on open files stays at your own, %llu, which is lower",
               (unsigned long long)files.rlim_max);
    STRING_LIST_ADD(&limits.init_config, arena_format(INIT_CONFIG_OPEN_FILES "=%u", wanted->open_files));
    return limits;
}

bool limits_remove(const struct sandbox_state *state, struct error *error)
{
    for (size_t i = 0; i < state->cgroups.count; i++) {
        const char *path = strchr(state->cgroups.items[i], '=') + 1;

        for (int tries = 0; rmdir(path) != 0 && errno != ENOENT; tries++) {
            if (errno != EBUSY || tries == REMOVAL_TRIES)
                return error_add(error, "cannot remove the cgroup %s: %s", path, strerror(errno));
            usleep(10000);
        }
    }
    return true;
}
