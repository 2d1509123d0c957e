#include "docker/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <tar.h>
#include <unistd.h>

#include "init/protocol.h"

#define TAR_BLOCK 512

struct tar_header {
    char name[100], mode[8], uid[8], gid[8], size[12], time[12], checksum[8], type, link[100], magic[6];
    char version[2], rest[247];
};

static bool pad(int archive)
{
    off_t end = (lseek(archive, 0, SEEK_CUR) + TAR_BLOCK - 1) / TAR_BLOCK * TAR_BLOCK;

    return ftruncate(archive, end) == 0 && lseek(archive, end, SEEK_SET) == end;
}

static bool write_header(int archive, struct tar_entry entry, off_t size)
{
    struct tar_header header = {.type = REGTYPE, .magic = TMAGIC, .version = {'0', '0'}};
    unsigned owner = entry.is_the_users ? CONTAINER_USER : 0;
    unsigned sum = 0;

    if (!entry.source && !entry.content.data)
        header.type = entry.link ? SYMTYPE : DIRTYPE;
    errno = ENAMETOOLONG;
    if ((size_t)snprintf(header.name, sizeof header.name, "%s", entry.path + 1) >= sizeof header.name)
        return false;
    snprintf(header.link, sizeof header.link, "%s", entry.link ? entry.link : "");
    snprintf(header.mode, sizeof header.mode, "%07o", entry.mode & 07777);
    snprintf(header.uid, sizeof header.uid, "%07o", owner);
    snprintf(header.gid, sizeof header.gid, "%07o", owner);
    snprintf(header.size, sizeof header.size, "%011o", (unsigned)size);
    memset(header.checksum, ' ', sizeof header.checksum);
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    snprintf(header.checksum, sizeof header.checksum, "%06o", sum & 0777777);
    return write(archive, &header, sizeof header) == TAR_BLOCK;
}

bool tar_add(int archive, struct tar_entry entry)
{
    if (entry.content.data)
        return write_header(archive, entry, (off_t)entry.content.length) &&
               write(archive, entry.content.data, entry.content.length) == (ssize_t)entry.content.length &&
               pad(archive);
    if (!entry.source)
        return write_header(archive, entry, 0);
    int file = open(entry.source, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (file < 0)
        return false;
    bool is_added = fstat(file, &status) == 0 && write_header(archive, entry, status.st_size) &&
                    sendfile(archive, file, NULL, (size_t)status.st_size) == status.st_size;
    close(file);
    return is_added && pad(archive);
}

bool tar_finish(int archive)
{
    return ftruncate(archive, lseek(archive, 0, SEEK_CUR) + TAR_BLOCK + TAR_BLOCK) == 0 &&
           lseek(archive, 0, SEEK_SET) == 0;
}
