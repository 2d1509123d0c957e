#include "approval/gateway/activity/log_folders.h"

#include "base/json.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct visit {
    const struct log_folders *folders;
    int64_t since_ms;
    log_folders_visitor *visit;
    void *context;
    json_t *seen; /* two names of one file count once */
};

static void visit_folder(const struct visit *visit, const char *path)
{
    DIR *folder = opendir(path);
    char file[PATH_MAX];
    char identity[48];
    struct stat status;

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        snprintf(file, sizeof file, "%s/%s", path, entry->d_name);
        if (stat(file, &status) != 0) {
            if (errno == ENOENT && path == visit->folders->links)
                unlink(file);
            continue;
        }
        snprintf(identity, sizeof identity, "%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
        if (!S_ISREG(status.st_mode) || status.st_mtime + 1 < visit->since_ms / 1000 ||
            json_object_get(visit->seen, identity))
            continue;
        json_object_set_new(visit->seen, identity, json_true());
        visit->visit(visit->context, file, path == visit->folders->summaries);
    }
    if (folder)
        closedir(folder);
}

void log_folders_visit(const struct log_folders *folders, int64_t since_ms, log_folders_visitor *visit,
                       void *context)
{
    struct visit each = {folders, since_ms, visit, context, json_object()};

    visit_folder(&each, folders->summaries);
    visit_folder(&each, folders->store);
    visit_folder(&each, folders->links);
    json_decref(each.seen);
}

static void extend_index(void *scan, const char *path, bool is_of_summaries)
{
    (void)is_of_summaries;
    log_index_scan(scan, path);
}

static void remove_unused(const char *path, const json_t *used)
{
    DIR *folder = opendir(path);

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] != '.' && !json_object_get(used, entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (folder)
        closedir(folder);
}

bool log_folders_index(const struct log_folders *folders, struct log_index_scan *scan)
{
    scan->folder = folders->indexes;
    scan->since_ms = INT64_MAX; /* so no block is wanted */
    scan->used = json_object();
    log_folders_visit(folders, 0, extend_index, scan);
    if (scan->bytes_left == 0)
        remove_unused(folders->indexes, scan->used);
    json_decref(scan->used);
    return scan->bytes_left == 0;
}
