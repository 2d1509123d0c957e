/* What the benchmark's client and origin agree on. */
#pragma once

#include <stdint.h>

#define ORIGIN_ADDRESS "11.0.0.1"
#define ORIGIN_NAME "origin.test"

/* A tunnel starts with a ClientHello of OpenSSL's usual size. Its random field says how much to answer. */
#define HELLO_SIZE 517
#define HELLO_RANDOM_OFFSET 11
typedef uint64_t answer_size;

#define PLAIN_BODY_SIZE 1024
