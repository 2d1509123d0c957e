/* The plain SHA-256 calls need none of OpenSSL's start-up, which would double the sidecar's memory. */
#define OPENSSL_API_COMPAT 10101

#include "base/sha256.h"

#include <stdio.h>

struct sha256 sha256_begin(void)
{
    struct sha256 hash;

    SHA256_Init(&hash.context);
    return hash;
}

void sha256_add(struct sha256 *hash, struct slice bytes)
{
    SHA256_Update(&hash->context, bytes.data, bytes.length);
}

struct digest sha256_end(struct sha256 *hash)
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    struct digest digest;
    char *end = stpcpy(digest.text, "sha256:");

    SHA256_Final(sum, &hash->context);
    for (size_t i = 0; i < sizeof sum; i++)
        snprintf(end + 2 * i, 3, "%02x", sum[i]);
    return digest;
}

struct digest sha256_of(struct slice bytes)
{
    struct sha256 hash = sha256_begin();

    sha256_add(&hash, bytes);
    return sha256_end(&hash);
}
