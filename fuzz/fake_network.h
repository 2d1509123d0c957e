/*
 * The real proxy without a network. The linker puts fake_network.c in the place of the name server and of
 * the calls that dial, so that a target sees each name that is looked up and holds the origin's end of each
 * socket.
 */
#pragma once

#include "proxy/core/connection.h"

#define FAKE_NETWORK_ORIGINS_MAX 256
#define FAKE_NETWORK_SECRET "the-real-value-0f3a9c1e7b5d"

struct fake_network {
    struct proxy proxy;
    struct policy policy;
    int log;

    /* Of the present connection. */
    int client;
    int origin;                                  /* -1 until the proxy has dialled */
    int later_origins[FAKE_NETWORK_ORIGINS_MAX]; /* only inspected requests may need more than one */
    size_t later_origin_count;
    uint16_t port;
    struct hostname asked; /* empty unless a name was looked up */
};

/*
 * Gives the proxy a new client. It allows allowed.test and *.wild.test but denied.wild.test, and has the tcp
 * service db.test:5432. Names that start with "private" have a private address beside their public one.
 */
struct fake_network *fake_network_begin(void);

/* Before the first of those: takes this policy instead. Any variable in it stands for FAKE_NETWORK_SECRET. */
void fake_network_choose_policy(const char *text);

/* The records since then. The text is valid until the next call. */
struct slice fake_network_log(const struct fake_network *network);

/* Closes both ends, and checks that the proxy is left holding nothing. */
void fake_network_end(struct fake_network *network);

/* After that: undoes what channel commands have changed. */
void fake_network_reset(struct fake_network *network);
