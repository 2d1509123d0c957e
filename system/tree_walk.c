#include "system/tree_walk.h"

#include "base/clock.h"
#include "base/string_list.h"
#include "system/beneath.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

struct walk {
    const char *root;
    tree_visitor *visit;
    void *context;
    uint64_t deadline;
    struct string_list folders;
};

bool tree_walk_is_folder(DIR *listing, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

static bool is_late(const struct walk *walk)
{
    return clock_ms(CLOCK_MONOTONIC_COARSE) >= walk->deadline;
}

/* What this user cannot read, none of their programs will run. */
static bool visit_folder(struct walk *walk, const char *folder)
{
    int fd = beneath_open(walk->root, folder, O_RDONLY | O_DIRECTORY);
    DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
    char path[PATH_MAX];
    bool is_whole = true;

    if (!listing)
        return errno == ENOENT || errno == EACCES;
    for (const struct dirent *found; !is_late(walk) && (found = readdir(listing));) {
        struct tree_entry entry = {walk->root, path, found->d_name, fd, tree_walk_is_folder(listing, found)};

        if (strcmp(entry.name, ".") == 0 || strcmp(entry.name, "..") == 0)
            continue;
        if ((size_t)snprintf(path, sizeof path, "%s/%s", folder, entry.name) >= sizeof path)
            is_whole = false;
        else if (walk->visit(&entry, walk->context) && entry.is_folder)
            STRING_LIST_ADD(&walk->folders, arena_string(path));
    }
    closedir(listing);
    return is_whole;
}

bool tree_walk(const char *root, int timeout_ms, tree_visitor *visit, void *context)
{
    struct walk walk = {root, visit, context, clock_ms(CLOCK_MONOTONIC_COARSE) + (uint64_t)timeout_ms};
    bool is_whole = true;

    STRING_LIST_ADD(&walk.folders, "");
    for (size_t i = 0; i < walk.folders.count && !is_late(&walk); i++)
        is_whole &= visit_folder(&walk, walk.folders.items[i]);
    return is_whole && !is_late(&walk);
}
