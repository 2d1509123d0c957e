#include "sandbox/files/supplied.h"

#include "base/arena.h"
#include "system/file.h"
#include "system/path.h"
#include "system/reserve.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

const char *supplied_add(struct supplied_files *files, const char *name, struct slice content)
{
    files->items = arena_grow(files->items, files->count, sizeof *files->items);
    files->items[files->count++] = (struct supplied_file){name, content};
    return arena_format("%s/%s", files->folder, name);
}

/* A container's user need not be ours, so all may read these. The state folder around them is private. */
static bool make_folder(const char *path)
{
    return access(path, F_OK) == 0 ||
           (make_folder(path_parent(path)) && mkdir(path, 0755) == 0 && chmod(path, 0755) == 0);
}

static bool make(const char *path, struct slice content)
{
    return content.data ? make_folder(path_parent(path)) && file_write(path, content, 0644)
                        : make_folder(path);
}

bool supplied_write(const struct supplied_files *files, struct error *error)
{
    for (size_t i = 0; i < files->count; i++) {
        const struct supplied_file *file = &files->items[i];
        const char *path = arena_format("%s/%s", files->folder, file->name);

        while (!make(path, file->content)) {
            if (!reserve_release())
                return error_add(error, "cannot make %s: %s", path, strerror(errno));
        }
    }
    return true;
}
