/* A message on a Unix socket, with the descriptors that travel with it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define PACKET_FDS_MAX 4

/* The sender keeps its own copies of the descriptors. */
bool packet_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count);

/* strerror, but it names the limit that a lack of descriptors comes from. */
const char *packet_explain(int cause);

/* As recv(2). Each of `fds` becomes a descriptor that closes on exec, or -1. */
ssize_t packet_receive(int socket, void *bytes, size_t size, int *fds, size_t fd_count);
