#include "sandbox/local/cgroups/delegation.h"

#include "sandbox/local/cgroups/hierarchy.h"
#include "system/child.h"
#include "system/path.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define VACATING_TRIES 10

const char *delegation_find_limit(const char *cgroup, const char *usual_tasks)
{
    static const char *const names[] = {"memory.max", "memory.high", "memory.swap.max", "cpu.max",
                                        "io.max",     "cpuset.cpus", "cpuset.mems",     "pids.max"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = hierarchy_read(cgroup, names[i]);

        if (value[0] && !slice_starts_with(slice_of(value), "max") &&
            (strcmp(names[i], "pids.max") != 0 || strcmp(value, usual_tasks) != 0))
            return arena_format("%s=%s", names[i], value);
    }
    return NULL;
}

/* The user owns all of this manager's cgroups, and it marks none. So it has to be asked. */
static bool is_delegated_by_user_manager(const char *unit)
{
    struct slice kind = slice_tail(slice_of(unit), '.');
    struct string_list argv = {0};

    if (slice_starts_with(slice_of(unit), "user@") ||
        !(slice_equals(kind, "service") || slice_equals(kind, "scope")))
        return false;
    STRING_LIST_ADD(&argv, "/usr/bin/systemctl", "--user", "show", "--property=Delegate", "--value", "--",
                    unit);
    return strcmp(child_run(argv,
                            (const char *[]){arena_format("XDG_RUNTIME_DIR=/run/user/%u", geteuid()), NULL})
                      .output,
                  "yes") == 0;
}

static bool is_delegated(const char *cgroup)
{
    struct stat status;

    if (access(cgroup, W_OK) != 0)
        return false;
    if (access("/run/systemd/system", F_OK) != 0)
        return true;
    if (strstr(cgroup, "/user@"))
        return is_delegated_by_user_manager(strrchr(cgroup, '/') + 1);
    return getxattr(cgroup, "user.delegate", NULL, 0) > 0 ||
           getxattr(cgroup, "trusted.delegate", NULL, 0) > 0 ||
           (geteuid() != 0 && stat(cgroup, &status) == 0 && status.st_uid == geteuid());
}

/* Only the true root can both have processes and hand controllers down. So the callers move one level down.
 */
static void enable(const char *parent, const char *controller)
{
    const char *change = arena_format("+%s", controller);

    if (!strstr(arena_format(" %s ", hierarchy_read(parent, "cgroup.controllers")),
                arena_format(" %s ", controller)))
        return;
    for (int try = 0; try < VACATING_TRIES; try++) {
        bool is_true_root = !hierarchy_read(parent, "cgroup.type")[0];
        struct string_list callers = is_true_root ? (struct string_list){0} : hierarchy_processes(parent);

        for (size_t i = 0; i < callers.count; i++)
            hierarchy_move(callers.items[i], arena_format("%s/postern-callers", parent));
        if (hierarchy_write(parent, "cgroup.subtree_control", change))
            return;
    }
}

const char *delegation_prepare_parent(struct string_list controllers)
{
    const char *own = hierarchy_cgroup_of(getpid(), "");

    if (!own)
        return NULL;
    bool may_go_beside =
        strcmp(own, CGROUP_ROOT) != 0 && is_delegated(path_parent(own)) && !delegation_find_limit(own, "");
    const char *parent = may_go_beside ? path_parent(own) : is_delegated(own) ? own : NULL;

    for (size_t i = 0; parent && i < controllers.count; i++)
        enable(parent, controllers.items[i]);
    return parent;
}
