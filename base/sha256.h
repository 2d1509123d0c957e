/* SHA-256 digests, as text. */
#pragma once

#include "base/slice.h"

#include <openssl/sha.h>

struct digest {
    char text[sizeof "sha256:" + 64];
};

struct sha256 {
    SHA256_CTX context;
};

struct sha256 sha256_begin(void);
void sha256_add(struct sha256 *hash, struct slice bytes);
struct digest sha256_end(struct sha256 *hash);

struct digest sha256_of(struct slice bytes);
