#include "sandbox/local/cgroups/freezer.h"

#include "sandbox/local/cgroups/hierarchy.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static bool move_all(struct string_list processes, const char *cgroup)
{
    for (size_t i = 0; i < processes.count; i++) {
        if (!hierarchy_move(processes.items[i], cgroup))
            return false;
    }
    return true;
}

bool freezer_set(const char *cgroup, struct string_list awake, bool is_frozen, struct error *error)
{
    const char *child = arena_format("%s/" FREEZER_CHILD, cgroup);

    return (hierarchy_write(child, "cgroup.freeze", is_frozen ? "1" : "0") &&
            move_all(awake, is_frozen ? cgroup : child)) ||
           error_add(error, "cannot %s %s: %s", is_frozen ? "freeze" : "thaw", child, strerror(errno));
}

/* cgroup.kill came with Linux 5.14. */
void freezer_kill(const char *cgroup)
{
    if (hierarchy_write(cgroup, "cgroup.kill", "1"))
        return;
    struct string_list processes = hierarchy_processes(arena_format("%s/" FREEZER_CHILD, cgroup));

    for (size_t i = 0; i < processes.count; i++)
        kill((pid_t)strtol(processes.items[i], NULL, 10), SIGKILL);
}
