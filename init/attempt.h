/* What the proofs are made of: tries to send, and what came of them. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>

#define ATTEMPT_KERNEL_TIMEOUT_MS 2000
#define ATTEMPT_DISCARD_PORT 9

/* The interfaces that are up, loopback aside. */
struct links {
    char name[IF_NAMESIZE];
    size_t count;
    bool has_ipv6;
};

void attempt_judge(const char *check, bool holds, const char *if_so, const char *if_not);

struct links attempt_read_links(void);

/* A socket whose connecting has begun. `error` gets the reason if it failed at once. */
int attempt_begin(int type, const char *device, struct in_addr host, uint16_t port, int *error);

bool attempt_is_ready(int fd, short events, int timeout_ms);

/* Why an attempt failed; 0 if it went out. An empty datagram asks nothing of whoever might get it. */
int attempt_send(int type, const char *device, struct in_addr host, uint16_t port, int timeout_ms);
