#include "sandbox/local/cgroups/hierarchy.h"

#include "system/file.h"
#include "system/path.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool hierarchy_is_unified(void)
{
    return access(CGROUP_ROOT "/cgroup.controllers", F_OK) == 0;
}

static bool has_word(struct slice words, const char *wanted)
{
    while (words.length > 0) {
        if (slice_equals(slice_cut(&words, ','), wanted))
            return true;
    }
    return false;
}

/* Lines are NUMBER:CONTROLLERS:PATH, and version 2 names no controller. */
const char *hierarchy_cgroup_of(pid_t pid, const char *controller)
{
    bool is_unified = hierarchy_is_unified();

    for (struct slice lines = slice_of(file_read_text(arena_format("/proc/%d/cgroup", pid)));
         lines.length > 0;) {
        struct slice path = slice_cut(&lines, '\n');

        slice_cut(&path, ':');
        struct slice controllers = slice_cut(&path, ':');
        if (is_unified ? controllers.length == 0 : has_word(controllers, controller))
            return path_tidy(
                arena_format(CGROUP_ROOT "/%s/%.*s", is_unified ? "" : controller, SLICE_ARGS(path)));
    }
    return NULL;
}

const char *hierarchy_read(const char *cgroup, const char *name)
{
    return file_read_text(arena_format("%s/%s", cgroup, name));
}

bool hierarchy_write(const char *cgroup, const char *name, const char *text)
{
    int fd = open(arena_format("%s/%s", cgroup, name), O_WRONLY | O_CLOEXEC);
    bool is_written = fd >= 0 && write(fd, text, strlen(text)) > 0;

    close(fd);
    return is_written;
}

struct string_list hierarchy_processes(const char *cgroup)
{
    struct string_list processes = {0};

    for (struct slice lines = slice_of(hierarchy_read(cgroup, "cgroup.procs")); lines.length > 0;) {
        const char *id = arena_copy(slice_cut(&lines, '\n'));

        if (strcmp(id, "0") != 0) /* one in another PID namespace; as an argument, 0 would be ourselves */
            STRING_LIST_ADD(&processes, id);
    }
    return processes;
}

bool hierarchy_move(const char *process, const char *cgroup)
{
    return (mkdir(cgroup, 0755) == 0 || errno == EEXIST) && hierarchy_write(cgroup, "cgroup.procs", process);
}
