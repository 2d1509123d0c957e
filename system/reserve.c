#include "system/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "system/state_folder.h"

/* Many small files: each frees an inode too, and a sandbox that is still writing can take only one at a time.
 */
#define PIECES 256
#define PIECE_SIZE (64 * KIB)

#define FREE_SPACE_FACTOR 3

struct piece_path {
    char text[PATH_MAX];
};

static struct piece_path path_of(unsigned piece)
{
    struct piece_path path;

    snprintf(path.text, sizeof path.text, "%s/reserve/%u", state_folder(), piece);
    return path;
}

static bool make_piece(unsigned piece)
{
    int fd = open(path_of(piece).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_made = fd >= 0 && posix_fallocate(fd, 0, PIECE_SIZE) == 0;

    if (fd >= 0 && !is_made)
        unlink(path_of(piece).text);
    close(fd);
    return is_made;
}

/* On a small disk, the reserve takes only a part of what is free. */
static bool has_room_for(unsigned pieces)
{
    uint64_t wanted = FREE_SPACE_FACTOR * (uint64_t)pieces;
    struct statvfs disk;

    return statvfs(state_folder(), &disk) == 0 &&
           (uint64_t)disk.f_bavail * disk.f_frsize / PIECE_SIZE >= wanted &&
           (disk.f_files == 0 || disk.f_favail >= wanted);
}

/* Pieces are made from the first on, and freed from the last on. */
void reserve_fill(void)
{
    char folder[PATH_MAX];

    if (access(path_of(PIECES - 1).text, F_OK) == 0)
        return;
    snprintf(folder, sizeof folder, "%s/reserve", state_folder());
    mkdir(folder, 0700);
    for (unsigned piece = 0; piece < PIECES; piece++) {
        if (access(path_of(piece).text, F_OK) != 0 && !(has_room_for(piece + 1) && make_piece(piece)))
            return;
    }
}

bool reserve_release(void)
{
    int cause = errno;

    for (unsigned piece = PIECES; (cause == ENOSPC || cause == EDQUOT) && state_folder() && piece-- > 0;) {
        if (unlink(path_of(piece).text) == 0)
            return true;
    }
    errno = cause;
    return false;
}
