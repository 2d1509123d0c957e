#include "sandbox/local/cgroups/scope.h"

#include "base/clock.h"
#include "sandbox/local/cgroups/delegation.h"
#include "sandbox/local/cgroups/hierarchy.h"
#include "system/account.h"
#include "system/child.h"
#include "system/path.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define BUSCTL "/usr/bin/busctl"
#define MANAGER "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"
#define MOVE_TIMEOUT_MS 25000
#define WORDS_IN_A_PROPERTY 3
#define CURE "run Postern in a unit with Delegate=yes"

struct destination {
    const char *bus;    /* busctl's flag */
    const char *slice;  /* NULL for the manager's default */
    const char *shared; /* the deepest cgroup that holds both the caller and the scope */
};

static const char *runtime_folder(void)
{
    return arena_format("/run/user/%u", geteuid());
}

/* Beside the caller's own unit, if that has the same manager. */
static struct destination destination_for(const char *own)
{
    const char *user_slice = arena_format(CGROUP_ROOT "/user.slice/user-%u.slice", geteuid());
    const char *user_manager = arena_format("%s/user@%u.service", user_slice, geteuid());
    bool is_system = geteuid() == 0 && !path_is_within(own, user_manager);
    struct destination destination = {is_system ? "--system" : "--user", NULL,
                                      is_system ? CGROUP_ROOT : user_manager};

    if (!path_is_within(own, destination.shared)) {
        destination.shared = path_is_within(own, user_slice) ? user_slice : CGROUP_ROOT;
        return destination;
    }
    for (struct slice rest = slice_after(slice_of(own), strlen(destination.shared) + 1); rest.length > 0;) {
        struct slice unit = slice_cut(&rest, '/');

        if (!slice_equals(slice_tail(unit, '.'), "slice"))
            break;
        destination.slice = arena_copy(unit);
        destination.shared = arena_format("%s/%s", destination.shared, destination.slice);
    }
    return destination;
}

static struct child_result ask(const char *bus, const char *verb, struct string_list arguments)
{
    struct string_list argv = {0};

    STRING_LIST_ADD(&argv, BUSCTL, bus, verb, MANAGER);
    string_list_add_all(&argv, arguments.items);
    return child_run(argv, (const char *[]){arena_format("XDG_RUNTIME_DIR=%s", runtime_folder()), NULL});
}

/* Every unit has this one, a new scope too, so it is no limit of the caller's own. */
static const char *usual_tasks(const char *bus)
{
    struct string_list arguments = {0};

    STRING_LIST_ADD(&arguments, "DefaultTasksMax");
    return slice_tail(slice_of(ask(bus, "get-property", arguments).output), ' ').data;
}

static bool leaves_no_limit(const char *own, struct destination destination, struct resources *limits,
                            struct error *error)
{
    for (const char *cgroup = own; strcmp(cgroup, destination.shared) != 0 && cgroup[1];
         cgroup = path_parent(cgroup)) {
        unsigned long tasks = strtoul(hierarchy_read(cgroup, "pids.max"), NULL, 10);
        const char *limit = delegation_find_limit(cgroup, tasks ? usual_tasks(destination.bus) : "");

        if (limit)
            return error_add(error, "a cgroup of its own would free the sandbox from %s of %s: " CURE, limit,
                             strrchr(cgroup, '/') + 1);
        if (tasks && tasks < limits->processes)
            limits->processes = (uint32_t)tasks;
    }
    return true;
}

static struct string_list request_for(const char *unit, const char *slice, pid_t pid, struct resources limits)
{
    struct string_list properties = {0};
    struct string_list arguments = {0};

    /* With Delegate, systemd also lets the rest live when the kernel kills one process for its memory. */
    STRING_LIST_ADD(&properties, "Delegate", "b", "true", "CollectMode", "s", "inactive-or-failed",
                    "Description", "s", "A sandbox of Postern");
    if (slice)
        STRING_LIST_ADD(&properties, "Slice", "s", slice);
    if (limits.memory)
        STRING_LIST_ADD(&properties, "MemoryMax", "t", arena_format("%" PRIu64, limits.memory),
                        "MemorySwapMax", "t", "0");
    if (limits.millicpus)
        STRING_LIST_ADD(&properties, "CPUQuotaPerSecUSec", "t", arena_format("%u000", limits.millicpus));
    if (limits.processes)
        STRING_LIST_ADD(&properties, "TasksMax", "t", arena_format("%u", limits.processes));
    STRING_LIST_ADD(&arguments, "StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail",
                    arena_format("%zu", 1 + properties.count / WORDS_IN_A_PROPERTY), "PIDs", "au", "1",
                    arena_format("%d", pid));
    string_list_add_all(&arguments, properties.items);
    STRING_LIST_ADD(&arguments, "0");
    return arguments;
}

/* systemd answers when it has queued the job. */
static const char *await_move(const char *unit, pid_t pid, struct error *error)
{
    for (uint64_t deadline = clock_ms(CLOCK_MONOTONIC) + MOVE_TIMEOUT_MS;
         clock_ms(CLOCK_MONOTONIC) < deadline; poll(NULL, 0, 2)) {
        const char *cgroup = hierarchy_cgroup_of(pid, "");

        if (cgroup && slice_equals(slice_tail(slice_of(cgroup), '/'), unit))
            return cgroup;
    }
    error_add(error, "systemd has not started %s: `journalctl` may say why", unit);
    return NULL;
}

static bool has_manager(struct destination destination, struct error *error)
{
    if (access("/run/systemd/system", F_OK) != 0 || access(BUSCTL, X_OK) != 0)
        return error_add(error, "no cgroup is delegated here");
    if (strcmp(destination.bus, "--system") == 0)
        return true;

    /* A system service would lose its sandbox when that user logs out. */
    if (strcmp(destination.shared, CGROUP_ROOT) == 0 &&
        access(arena_format("/var/lib/systemd/linger/%s", account_name()), F_OK) != 0)
        return error_add(error, "this is no login session: " CURE ", or run `loginctl enable-linger`");
    return access(arena_format("%s/bus", runtime_folder()), F_OK) == 0 ||
           error_add(error, "your systemd manager is not on D-Bus: install dbus-user-session, or " CURE);
}

const char *scope_start(const char *name, pid_t pid, struct resources limits, struct error *error)
{
    const char *own = hierarchy_cgroup_of(getpid(), "");
    const char *unit = arena_format("%s" SCOPE_SUFFIX, name);
    struct destination destination = destination_for(own ? own : CGROUP_ROOT);

    if (!has_manager(destination, error) ||
        !leaves_no_limit(own ? own : CGROUP_ROOT, destination, &limits, error))
        return NULL;
    struct child_result result =
        ask(destination.bus, "call", request_for(unit, destination.slice, pid, limits));

    if (result.status == 0)
        return await_move(unit, pid, error);
    error_add(error, "systemd has refused a scope: %s", result.errors);
    return NULL;
}
