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

#define LOCK_TIMEOUT_MS 5000
#define LOCK_POLL_MS 10

struct open_policy {
    int fd;
    char *bytes; /* with room for the insertion */
    size_t length;
    struct policy_insertion insertion;
};

static bool lock(int fd)
{
    for (int waited_ms = 0; flock(fd, LOCK_EX | LOCK_NB) != 0; waited_ms += LOCK_POLL_MS) {
        if (errno != EWOULDBLOCK || waited_ms >= LOCK_TIMEOUT_MS)
            return false;
        usleep(1000 * LOCK_POLL_MS);
    }
    return true;
}

static bool prepare(struct open_policy *file, const char *path, const struct hostname *name,
                    struct error *error)
{
    struct stat status;

    file->fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file->fd < 0 || !lock(file->fd) || fstat(file->fd, &status) != 0)
        return error_add(error, "%s",
                         errno == EWOULDBLOCK ? "another program has kept it locked for 5 s"
                                              : strerror(errno));
    if (!S_ISREG(status.st_mode) || (size_t)status.st_size > DOCUMENT_SIZE_MAX)
        return error_add(error, "it is not a regular file of at most 8 MiB");
    file->length = (size_t)status.st_size;
    file->bytes = malloc(file->length + sizeof file->insertion.text);
    if (!file->bytes || read(file->fd, file->bytes, file->length) != status.st_size)
        return error_add(error, "it cannot be read whole");
    return policy_edit_allow((struct slice){file->bytes, file->length}, config_own_variable, name,
                             &file->insertion, error);
}

/*
 * In place: running sandboxes have this very file mounted read-only, and a new one under its name would end
 * them. The space is allocated first, so that a full disk leaves the file as it was.
 */
static bool write_back(struct open_policy *file, struct error *error)
{
    size_t offset = file->insertion.offset;
    size_t added = strlen(file->insertion.text);
    size_t tail = file->length + added - offset;
    int cause = posix_fallocate(file->fd, 0, (off_t)(file->length + added));

    if (cause)
        return error_add(error, "%s",
                         strerror(ftruncate(file->fd, (off_t)file->length) == 0 ? cause : errno));
    memmove(file->bytes + offset + added, file->bytes + offset, file->length - offset);
    memcpy(file->bytes + offset, file->insertion.text, added);
    errno = EIO;
    if (pwrite(file->fd, file->bytes + offset, tail, (off_t)offset) != (ssize_t)tail || fsync(file->fd) != 0)
        return error_add(error, "%s", strerror(errno));
    return true;
}

static bool edit(const char *path, const struct hostname *name, bool writes, struct error *error)
{
    struct open_policy file = {0};
    struct error cause = {0};
    bool is_done = prepare(&file, path, name, &cause);

    if (is_done && writes && file.insertion.text[0])
        is_done = write_back(&file, &cause);
    if (!is_done)
        error_add(error, "cannot add %s to \"%s\": %s", name->text, path, error_cause(&cause).text);
    else if (writes && file.insertion.text[0])
        message("%s now allows %s, for the sandboxes that start from now on", path, name->text);
    else if (writes)
        message("%s allows %s already", path, name->text);
    error_clear(&cause);
    close(file.fd);
    free(file.bytes);
    return is_done;
}

bool policy_save_check(const char *path, const struct hostname *name, struct error *error)
{
    return edit(path, name, false, error);
}

bool policy_save(const char *path, const struct hostname *name, struct error *error)
{
    return edit(path, name, true, error);
}
