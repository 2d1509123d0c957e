#include "system/path.h"

#include "base/string_list.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The root counts as "", so that every name within a folder follows a slash. */
static const char *stem(const char *folder)
{
    return strcmp(folder, "/") == 0 ? "" : folder;
}

bool path_is_within(const char *path, const char *folder)
{
    size_t length = strlen(stem(folder));

    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

const char *path_moved(const char *path, const char *from, const char *to)
{
    return path_tidy(arena_format("%s/%s", to, path + strlen(stem(from))));
}

const char *path_real(const char *path)
{
    char real[PATH_MAX];

    return realpath(path, real) ? arena_string(real) : NULL;
}

const char *path_tidy(const char *path)
{
    char *tidy = arena_alloc(strlen(path) + 2);
    char *end = tidy;

    for (struct slice rest = slice_of(path); rest.length > 0;) {
        struct slice name = slice_cut(&rest, '/');
        if (slice_equals(name, "..")) {
            while (end > tidy && *--end != '/')
                continue;
        } else if (name.length > 0 && !slice_equals(name, ".")) {
            *end++ = '/';
            end = mempcpy(end, name.data, name.length);
        }
    }
    *end = '\0';
    return end == tidy ? "/" : tidy;
}

const char *path_parent(const char *path)
{
    return path_tidy(arena_format("%s/..", path));
}

bool path_make_folder(const char *path)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    return errno == ENOENT && path_make_folder(path_parent(path)) &&
           (mkdir(path, 0700) == 0 || errno == EEXIST);
}

const char *path_find_program(const char *name)
{
    const char *folders = getenv("PATH");

    for (struct slice rest = slice_of(folders ? folders : "/usr/local/bin:/usr/bin:/bin"); rest.length > 0;) {
        struct slice folder = slice_cut(&rest, ':');
        const char *path = arena_format("%.*s/%s", SLICE_ARGS(folder), name);
        struct stat status;

        if (slice_starts_with(folder, "/") && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}
