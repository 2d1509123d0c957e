/* Opens a host file that lies in a folder which a sandbox can change. */
#pragma once

/*
 * No symbolic link is followed, in `folder` or in `path`, and ".." cannot leave the folder. `path` may be
 * empty, or start with a slash. With O_PATH | O_NOFOLLOW a link at the end is itself opened. -1 with errno
 * set; ELOOP for a link.
 */
int beneath_open(const char *folder, const char *path, int flags);

struct beneath_alias {
    char text[32];
};

/* A path that leads to what is open, whatever has been renamed since. */
struct beneath_alias beneath_alias(int fd);
