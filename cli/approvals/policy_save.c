#include "cli/approvals/policy_save.h"

#include "config/policy_edit.h"
#include "config/policy_source.h"
#include "program/message.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct open_policy {
    int fd;
    char *bytes; /* with room for the insertion */
    size_t length;
    struct policy_insertion insertion;
};

static const char *prepare(struct open_policy *file, const char *path, const struct hostname *name)
{
    struct stat status;

    file->fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file->fd < 0 || flock(file->fd, LOCK_EX) != 0 || fstat(file->fd, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode) || (size_t)status.st_size > DOCUMENT_SIZE_MAX)
        return "it is not a regular file of at most 8 MiB";
    file->length = (size_t)status.st_size;
    file->bytes = malloc(file->length + sizeof file->insertion.text);
    if (!file->bytes || read(file->fd, file->bytes, file->length) != status.st_size)
        return "it cannot be read whole";
    return policy_edit_allow((struct slice){file->bytes, file->length}, policy_source_variable, name,
                             &file->insertion);
}

/*
 * In place: running sandboxes have this very file mounted read-only, and a new one under its name would end
 * them. The room is taken first, so that a full disk leaves the file as it was.
 */
static const char *write_back(struct open_policy *file)
{
    size_t offset = file->insertion.offset;
    size_t added = strlen(file->insertion.text);
    size_t tail = file->length + added - offset;
    int error = posix_fallocate(file->fd, 0, (off_t)(file->length + added));

    if (error)
        return ftruncate(file->fd, (off_t)file->length) == 0 ? strerror(error) : strerror(errno);
    memmove(file->bytes + offset + added, file->bytes + offset, file->length - offset);
    memcpy(file->bytes + offset, file->insertion.text, added);
    errno = EIO;
    return pwrite(file->fd, file->bytes + offset, tail, (off_t)offset) == (ssize_t)tail &&
                   fsync(file->fd) == 0
               ? NULL
               : strerror(errno);
}

static bool edit(const char *path, const struct hostname *name, bool writes)
{
    struct open_policy file = {0};
    const char *fault = prepare(&file, path, name);

    if (!fault && writes && file.insertion.text[0])
        fault = write_back(&file);
    if (fault)
        message("cannot add %s to \"%s\": %s", name->text, path, fault);
    else if (writes)
        message(file.insertion.text[0] ? "%s now allows %s, for the sandboxes that start from now on"
                                       : "%s allows %s already",
                path, name->text);
    close(file.fd);
    free(file.bytes);
    return !fault;
}

bool policy_save_check(const char *path, const struct hostname *name)
{
    return edit(path, name, false);
}

bool policy_save(const char *path, const struct hostname *name)
{
    return edit(path, name, true);
}
