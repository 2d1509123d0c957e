#include "sandbox/local/strings_file.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool write_strings(int fd, struct string_list strings)
{
    for (size_t i = 0; i < strings.count; i++) {
        size_t size = strlen(strings.items[i]) + 1;
        if (write(fd, strings.items[i], size) != (ssize_t)size)
            return false;
    }
    return true;
}

int strings_file_make(struct string_list first, struct string_list second)
{
    int fd = memfd_create("strings", MFD_CLOEXEC);

    if (write_strings(fd, first) && write(fd, "", 1) == 1 && write_strings(fd, second))
        return fd;
    close(fd);
    return -1;
}
