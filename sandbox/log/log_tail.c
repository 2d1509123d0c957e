#include "sandbox/log/log_tail.h"

#include "audit/record.h"
#include "system/path.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

struct log_tail log_tail_open(const char *path)
{
    struct log_tail tail = {path, fopen(path, "re")};

    if (tail.file)
        fseeko(tail.file, 0, SEEK_END);
    return tail;
}

static void read_and_close(FILE *file, log_tail_handler *take, void *context)
{
    char line[AUDIT_LINE_MAX + 1];

    if (!file)
        return;
    while (fgets(line, sizeof line, file))
        take(line, context);
    fclose(file);
}

/*
 * NAME.jsonl is rotated to NAME.1.jsonl, and so on. If the known part is gone, all that are left are later.
 */
static void read_later_parts(const char *latest, ino_t known, log_tail_handler *take, void *context)
{
    const char *name = slice_tail(slice_of(latest), '/').data;
    size_t stem = strlen(name) - slice_tail(slice_of(name), '.').length;
    const char *folder = path_parent(latest);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    int first = 0;

    for (int i = 0; i < count; i++)
        first = entries[i]->d_ino == known ? i + 1 : first;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        const char *part = entries[i]->d_name;
        snprintf(path, sizeof path, "%s/%s", folder, part);
        if (i >= first && stem > 0 && strncmp(part, name, stem) == 0 && strcmp(part, name) != 0)
            read_and_close(fopen(path, "re"), take, context);
        free(entries[i]);
    }
    free(entries);
}

void log_tail_finish(struct log_tail *tail, log_tail_handler *take, void *context)
{
    struct stat known;
    struct stat latest;
    bool has_rotated = tail->file && fstat(fileno(tail->file), &known) == 0 &&
                       stat(tail->path, &latest) == 0 && known.st_ino != latest.st_ino;

    read_and_close(tail->file, take, context);
    tail->file = NULL;
    if (!has_rotated)
        return;
    read_later_parts(tail->path, known.st_ino, take, context);
    read_and_close(fopen(tail->path, "re"), take, context);
}
