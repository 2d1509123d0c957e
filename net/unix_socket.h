/* Unix sockets by path, however long the path is. */
#pragma once

/* `type` is that of socket(2). Both return -1 with errno set. */
int unix_socket_listen(const char *path, int type);
int unix_socket_connect(const char *path, int type);
