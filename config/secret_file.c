#include "config/secret_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/notice.h"

/* With room for blank lines, and for one byte too many. */
#define FILE_SIZE_MAX (2 * SECRET_VALUE_MAX)

/* Returns NULL, or why it has failed. It uses no stdio, whose buffer would keep a copy. */
static const char *read_file(struct secret *secret, bool *has_changed)
{
    char bytes[FILE_SIZE_MAX];
    struct stat status;
    int fd = open(secret->file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd < 0)
        return strerror(errno);

    bool is_regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    ssize_t count = is_regular ? read(fd, bytes, sizeof bytes) : 0;
    const char *fault = count < 0               ? strerror(errno)
                        : !is_regular           ? "it is not a regular file"
                        : count == sizeof bytes ? "it is longer than 8 KiB"
                                                : NULL;
    struct slice value = slice_trim(slice_without_bom((struct slice){bytes, fault ? 0 : (size_t)count}));
    close(fd);

    if (!fault && !(secret->value && slice_equals(value, secret->value))) {
        fault = secret_set_value(secret, value);
        *has_changed = !fault;
    }
    explicit_bzero(bytes, sizeof bytes);
    return fault;
}

bool secret_file_read_all(struct secrets *secrets, struct error *error)
{
    for (size_t index = 0; index < secrets->count; index++) {
        struct secret *secret = &secrets->items[index];
        const char *fault = secret->file ? read_file(secret, &(bool){false}) : NULL;

        if (fault)
            return error_add(error, "cannot take the secret %s from \"%s\": %s", secret->name, secret->file,
                             fault);
    }
    return true;
}

bool secret_file_refresh(struct secret *secret)
{
    bool has_changed = false;
    const char *fault = secret->file ? read_file(secret, &has_changed) : NULL;

    if (fault && !secret->is_file_unusable)
        notice("warning: the secret %s keeps its value, because \"%s\" cannot be used: %s", secret->name,
               secret->file, fault);
    secret->is_file_unusable = fault != NULL;
    return has_changed;
}
