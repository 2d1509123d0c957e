/*
 * A tree that a sandbox has made, and paths in it. The first part has a line for each thing to make: FOLDER,
 * or LINK>TARGET. The second has a path on each line, for a file call and as the policy file.
 */

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz/target.h"
#include "sandbox/files/file_path.h"
#include "system/beneath.h"
#include "system/path.h"

#define LINES_MAX 16

/* Through beneath_open, so that no link leads it out of the project. */
static void make(const char *project, struct slice line)
{
    const char *path = path_tidy(arena_format("/%s", arena_copy(slice_cut(&line, '>'))));
    const char *name = strrchr(path, '/') + 1;
    int parent = beneath_open(project, arena_copy((struct slice){path, (size_t)(name - path - 1)}),
                              O_PATH | O_DIRECTORY);
    int ignored = line.length > 0 ? symlinkat(arena_copy(line), parent, name) : mkdirat(parent, name, 0700);

    (void)ignored;
    close(parent);
}

/* Whatever opens lies in its mount's source, at the place that its text names. */
static void check_file_call(const struct mount_table *table, const char *path)
{
    struct file_path found = file_path_resolve(table, path);

    if (found.error)
        return;
    HOLDS(!found.text[0] || strcmp(path_tidy(found.text), found.text) == 0);
    HOLDS(!found.mount || (!found.has_escaped && path_is_within(found.text, found.mount->target)));
    int fd = found.mount ? file_path_open(&found, strlen(found.text), O_PATH) : -1;
    if (fd < 0)
        return;
    const char *real = path_real(arena_format("/proc/self/fd/%d", fd));
    HOLDS(real && strcmp(real, path_moved(found.text, found.mount->target, found.mount->source)) == 0);
    close(fd);
}

/* A policy file that is accepted is one that the sandbox can neither write nor swap. */
static void check_guard(const char *project, const char *path)
{
    const char *policy = arena_format("%s/%s", project, path);
    const char *real = path_real(policy);
    struct mounts mounts = {0};
    struct error error = {0};

    if (!real || strcmp(real, arena_format("%s/conf/policy.yaml", project)) != 0)
        return;
    mounts_append(&mounts, (struct mount){project, "/workspace", MOUNT_WRITABLE});
    bool is_guarded = mounts_guard(&mounts, (struct string_list){(const char *[]){policy, NULL}, 1}, NULL,
                                   (struct string_list){0}, &error);
    HOLDS(is_guarded != error_is_set(&error));
    error_clear(&error);
    if (!is_guarded)
        return;
    struct file_path inside =
        file_path_resolve(&(struct mount_table){mounts, "/workspace"}, "conf/policy.yaml");
    HOLDS(inside.mount->access == MOUNT_READ_ONLY && !mounts_expose(&mounts, policy));
    for (size_t i = 1; i < mounts.count; i++)
        HOLDS(!path_is_within(mounts.items[i - 1].target, mounts.items[i].target));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void target_run(struct slice input)
{
    struct arena_mark mark = arena_mark();
    struct slice things = target_take_part(&input);
    char folder[] = "/tmp/postern-fuzz-XXXXXX";
    struct mount_table table = {.working_folder = "/workspace"};

    HOLDS(mkdtemp(folder));
    const char *project = path_real(folder);
    make(project, slice_of("conf"));
    HOLDS(mknod(arena_format("%s/conf/policy.yaml", project), S_IFREG | 0600, 0) == 0);
    for (int i = 0; i < LINES_MAX && things.length > 0; i++)
        make(project, slice_first(slice_cut(&things, '\n'), 200));

    mounts_append(&table.mounts, (struct mount){project, "/workspace", MOUNT_WRITABLE});
    mounts_append(&table.mounts,
                  (struct mount){arena_format("%s/conf", project), "/mnt/conf", MOUNT_READ_ONLY});
    for (int i = 0; i < LINES_MAX && input.length > 0; i++) {
        const char *path = arena_copy(slice_cut(&input, '\n'));

        check_file_call(&table, path);
        check_guard(project, path);
    }
    HOLDS(nftw(project, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
    arena_release(mark);
}
