#include "sandbox/files/file_path.h"

#include "system/beneath.h"
#include "system/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LINKS_MAX 40
#define STEPS_MAX 4096

static const struct mount *deepest_mount(const struct mounts *mounts, const char *path)
{
    const struct mount *deepest = NULL;

    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        if (path_is_within(path, mount->target) &&
            (!deepest || path_is_within(mount->target, deepest->target)))
            deepest = mount;
    }
    return deepest;
}

int file_path_open(const struct file_path *path, size_t length, int flags)
{
    size_t start = strlen(path->mount->target);
    char inner[PATH_MAX];

    INVARIANT(length >= start && path->mount->access <= MOUNT_READ_ONLY);
    snprintf(inner, sizeof inner, "%.*s", (int)(length - start), path->text + start);
    return beneath_open(path->mount->source, inner, flags);
}

/* Its target, if the path is a link. Otherwise NULL. */
static const char *read_link(const struct file_path *path)
{
    char target[PATH_MAX];

    if (!path->mount || path->mount->access > MOUNT_READ_ONLY || strcmp(path->text, path->mount->target) == 0)
        return NULL;
    int fd = file_path_open(path, strlen(path->text), O_PATH | O_NOFOLLOW);
    ssize_t length = fd >= 0 ? readlinkat(fd, "", target, sizeof target) : -1;
    close(fd);
    return length > 0 ? arena_copy((struct slice){target, (size_t)length}) : NULL;
}

static void go_up(struct file_path *path)
{
    if (path->text[0])
        *strrchr(path->text, '/') = '\0';
}

static void go_down(struct file_path *path, struct slice name)
{
    size_t length = strlen(path->text);

    if (length + 1 + name.length >= sizeof path->text)
        path->error = ENAMETOOLONG;
    else
        snprintf(path->text + length, sizeof path->text - length, "/%.*s", SLICE_ARGS(name));
}

/* Every virtual environment has a link to /usr, and builds leave links to /tmp. */
static bool is_usual_link_target(const char *path)
{
    static const char *const places[] = {"/usr", "/bin", "/sbin",    "/lib",     "/lib64",
                                         "/opt", "/tmp", "/var/tmp", "/dev/null"};

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (path_is_within(path, places[i]))
            return true;
    }
    return false;
}

struct file_path file_path_resolve(const struct mount_table *table, const char *path)
{
    struct slice rest = slice_of(path[0] == '/' ? path : arena_format("%s/%s", table->working_folder, path));
    struct file_path found = {.error = path[0] ? 0 : ENOENT};
    bool has_entered = false;

    for (int links = 0, steps = 0; rest.length > 0 && !found.error;) {
        struct slice name = slice_cut(&rest, '/');
        if (slice_equals(name, ".."))
            go_up(&found);
        else if (name.length > 0 && !slice_equals(name, "."))
            go_down(&found, name);
        found.mount = deepest_mount(&table->mounts, found.text);
        has_entered |= found.mount != NULL;

        const char *link = read_link(&found);
        if (++steps > STEPS_MAX || (link && ++links > LINKS_MAX)) {
            found.error = ELOOP;
        } else if (link) {
            go_up(&found);
            if (link[0] == '/')
                found.text[0] = '\0';
            rest = slice_of(arena_format("%s/%.*s", link, SLICE_ARGS(rest)));
        }
    }
    found.has_escaped = has_entered && !found.mount && !found.error && !is_usual_link_target(found.text);
    return found;
}
