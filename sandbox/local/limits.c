#include "sandbox/local/limits.h"

#include "base/notice.h"
#include "init/protocol.h"
#include "sandbox/local/cgroups/delegation.h"
#include "sandbox/local/cgroups/freezer.h"
#include "sandbox/local/cgroups/hierarchy.h"
#include "sandbox/local/cgroups/scope.h"
#include "sandbox/state.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define CPU_PERIOD_US 100000
#define REMOVAL_TRIES 500

enum {
    MEMORY,
    CPUS,
    PROCESSES,
    LIMIT_COUNT
};

struct limit {
    const char *controller;
    const char *files[2]; /* in version 1, and in version 2 */
    uint64_t value;       /* 0 if it is not wanted */
    bool holds;
};

struct placing {
    struct sandbox_state *state;
    const char *name; /* of the cgroup */
    pid_t first;
    struct limit limits[LIMIT_COUNT];
    struct error obstacle;
};

/* Before the cgroup is made, so that `gc` finds it after a crash. */
static bool note(struct placing *placing, const char *use, const char *cgroup)
{
    STRING_LIST_ADD(&placing->state->cgroups, arena_format("%s=%s", use, cgroup));
    return state_save(placing->state, &placing->obstacle);
}

static bool set(const char *cgroup, const struct limit *limit)
{
    const char *value = arena_format("%" PRIu64, limit->value);
    bool is_set = hierarchy_write(cgroup, limit->files[hierarchy_is_unified()], value);

    if (strcmp(limit->controller, "memory") == 0) { /* these files are missing where swap is not counted */
        hierarchy_write(cgroup, "memory.memsw.limit_in_bytes", value);
        hierarchy_write(cgroup, "memory.swap.max", "0");
    }
    return is_set;
}

/* Each controller has a tree of its own, in which ours goes below the caller's. */
static void place_in_version_1(struct placing *placing)
{
    for (struct limit *limit = placing->limits; limit < placing->limits + LIMIT_COUNT; limit++) {
        const char *parent = limit->value ? hierarchy_cgroup_of(getpid(), limit->controller) : NULL;
        const char *cgroup =
            parent && access(parent, W_OK) == 0 ? arena_format("%s/%s", parent, placing->name) : NULL;

        limit->holds = cgroup && note(placing, limit->controller, cgroup) &&
                       hierarchy_move(arena_format("%d", placing->first), cgroup) && set(cgroup, limit);
    }
}

static const char *make_delegated(struct placing *placing, const char *parent)
{
    const char *cgroup = arena_format("%s/%s", parent, placing->name);

    if (!note(placing, LIMITS_FREEZER, cgroup) || !hierarchy_move(arena_format("%d", placing->first), cgroup))
        return NULL;
    for (const struct limit *limit = placing->limits; limit < placing->limits + LIMIT_COUNT; limit++) {
        if (limit->value)
            set(cgroup, limit);
    }
    return cgroup;
}

/* systemd takes a limit for a controller that it lacks, and says nothing. So the cgroup's files decide. */
static void place_in_version_2(struct placing *placing, const struct resources *wanted)
{
    struct string_list controllers = {0};

    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        if (placing->limits[i].value)
            STRING_LIST_ADD(&controllers, placing->limits[i].controller);
    }
    const char *parent = delegation_prepare_parent(controllers);
    const char *cgroup = parent ? make_delegated(placing, parent)
                                : scope_start(placing->name, placing->first, *wanted, &placing->obstacle);

    if (!cgroup || !(parent || note(placing, LIMITS_FREEZER, cgroup)))
        return;
    hierarchy_move(arena_format("%d", placing->first), arena_format("%s/" FREEZER_CHILD, cgroup));
    for (struct limit *limit = placing->limits; limit < placing->limits + LIMIT_COUNT; limit++)
        limit->holds = limit->value && strtoull(hierarchy_read(cgroup, limit->files[1]), NULL, 10) > 0 &&
                       note(placing, limit->controller, cgroup);
}

static bool is_missing(const struct limit *limit)
{
    return limit->value && !limit->holds;
}

static const char *cause_for(const struct placing *placing, int which)
{
    if (error_is_set(&placing->obstacle))
        return arena_string(error_cause(&placing->obstacle).text);
    return arena_format("no %s cgroup is delegated here", placing->limits[which].controller);
}

static void warn(const struct placing *placing, const struct resources *wanted)
{
    struct rlimit files;

    if (is_missing(&placing->limits[MEMORY]))
        notice("warning: the memory limit holds only for each process's own data, and allocations fail at "
               "it, as %s",
               cause_for(placing, MEMORY));
    if (is_missing(&placing->limits[CPUS]))
        notice("warning: the limit on CPUs is not applied, as %s", cause_for(placing, CPUS));
    if (is_missing(&placing->limits[PROCESSES]) && getuid() == 0)
        notice("warning: the limit on processes is not applied, since root is above the rlimit, and %s",
               cause_for(placing, PROCESSES));
    if (wanted->open_files && getrlimit(RLIMIT_NOFILE, &files) == 0 && wanted->open_files > files.rlim_max)
        notice("warning: the limit on open files stays at your own, %llu, which is lower",
               (unsigned long long)files.rlim_max);
}

bool limits_want_cgroups(const struct spec *spec)
{
    const struct resources *wanted = &spec->settings.resources;

    return wanted->memory || wanted->millicpus || wanted->processes || spec->settings.freeze_after;
}

struct string_list limits_apply(struct sandbox *sandbox, pid_t first)
{
    const struct resources *wanted = &sandbox->spec->settings.resources;
    struct placing placing = {
        &sandbox->state,
        arena_format("postern-%s", sandbox->state.instance),
        first,
        {
            [MEMORY] = {"memory", {"memory.limit_in_bytes", "memory.max"}, wanted->memory},
            [CPUS] = {"cpu",
                      {"cpu.cfs_quota_us", "cpu.max"},
                      (uint64_t)wanted->millicpus * (CPU_PERIOD_US / 1000)},
            [PROCESSES] = {"pids", {"pids.max", "pids.max"}, wanted->processes},
        }};
    struct string_list variables = {0};

    if (limits_want_cgroups(sandbox->spec) && hierarchy_is_unified())
        place_in_version_2(&placing, wanted);
    else
        place_in_version_1(&placing);
    warn(&placing, wanted);
    error_clear(&placing.obstacle);
    STRING_LIST_ADD(
        &variables, arena_format(INIT_CONFIG_OPEN_FILES "=%u", wanted->open_files),
        arena_format(INIT_CONFIG_DATA_BYTES "=%" PRIu64, placing.limits[MEMORY].holds ? 0 : wanted->memory),
        arena_format(INIT_CONFIG_PROCESSES "=%u", placing.limits[PROCESSES].holds ? 0 : wanted->processes));
    return variables;
}

static bool remove_cgroup(const char *path, struct error *error)
{
    for (int tries = 0; rmdir(path) != 0 && errno != ENOENT; tries++) {
        if (errno != EBUSY || tries == REMOVAL_TRIES)
            return error_add(error, "cannot remove the cgroup %s: %s", path, strerror(errno));
        usleep(10000);
    }
    return true;
}

bool limits_remove(const struct sandbox_state *state, struct error *error)
{
    const char *freezer = string_list_value(state->cgroups, LIMITS_FREEZER);

    if (freezer) {
        freezer_kill(freezer);
        if (!remove_cgroup(arena_format("%s/" FREEZER_CHILD, freezer), error))
            return false;
    }
    for (size_t i = 0; i < state->cgroups.count; i++) {
        const char *path = strchr(state->cgroups.items[i], '=') + 1;
        bool is_systemds =
            strstr(strrchr(path, '/'), SCOPE_SUFFIX) != NULL; /* which removes it once it is empty */

        if (!is_systemds && !remove_cgroup(path, error))
            return false;
    }
    return true;
}
