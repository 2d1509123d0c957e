/* What the benchmark's client, origin and floor agree on. */
#pragma once

#include <stdint.h>

#define ORIGIN_ADDRESS "11.0.0.1"
#define ORIGIN_NAME "origin.test"

/* A tunnel starts with a ClientHello of OpenSSL's usual size. Its random field holds an order. */
#define HELLO_SIZE 517
#define HELLO_RANDOM_OFFSET 11

/* The origin answers once it has all that comes up. A plain request has `down` as its path. */
struct order {
    uint64_t up;
    uint64_t down;
};

/* A TCP relay reads no request, so it has a second port for what goes to the origin's port 80. */
#define RELAY_PLAIN_OFFSET 1
