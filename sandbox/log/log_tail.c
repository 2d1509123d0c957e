#include "sandbox/log/log_tail.h"

#include "audit/record.h"
#include "sandbox/log/log_parts.h"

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

/* Parts that were begun after the known one. If that one is gone, they are all that are left. */
static void read_later_parts(const char *latest, ino_t known, log_tail_handler *take, void *context)
{
    struct string_list parts = log_parts_list(latest).paths;
    size_t first = 0;

    for (size_t i = 0; i < parts.count; i++) {
        struct stat status;

        if (stat(parts.items[i], &status) == 0 && status.st_ino == known)
            first = i + 1;
    }
    for (size_t i = first; i < parts.count; i++)
        read_and_close(fopen(parts.items[i], "re"), take, context);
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
