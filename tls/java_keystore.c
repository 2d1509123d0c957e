#include "tls/java_keystore.h"

#include "base/arena.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#define MAGIC 0xfeedfeed
#define VERSION 2
#define TRUSTED_CERTIFICATE 2
#define ENTRY_OVERHEAD 64

static void write_number(struct writer *keystore, uint64_t number, int size)
{
    while (size-- > 0)
        writer_char(keystore, (char)(number >> (8 * size)));
}

static void write_text(struct writer *keystore, const char *text)
{
    write_number(keystore, strlen(text), 2);
    writer_text(keystore, text);
}

bool java_keystore_write(const struct bundle *bundle, struct writer *keystore)
{
    /* The checksum covers the usual password, in UTF-16, and this phrase of the format. */
    static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    unsigned char checksum[SHA_DIGEST_LENGTH];
    size_t size = sizeof salt + ENTRY_OVERHEAD;

    for (size_t i = 0; i < bundle->count; i++)
        size += ENTRY_OVERHEAD + bundle->certificates[i].length;
    if (!writer_grow(keystore, size))
        return false;

    writer_slice(keystore, (struct slice){salt, sizeof salt - 1});
    write_number(keystore, MAGIC, 4);
    write_number(keystore, VERSION, 4);
    write_number(keystore, bundle->count, 4);
    for (size_t i = 0; i < bundle->count; i++) {
        write_number(keystore, TRUSTED_CERTIFICATE, 4);
        write_text(keystore, arena_format("authority-%zu", i));
        write_number(keystore, 0, 8); /* when it was added */
        write_text(keystore, "X.509");
        write_number(keystore, bundle->certificates[i].length, 4);
        writer_slice(keystore, bundle->certificates[i]);
    }
    if (!EVP_Digest(keystore->data, keystore->length, checksum, NULL, EVP_sha1(), NULL))
        return false;

    keystore->length -= sizeof salt - 1;
    memmove(keystore->data, keystore->data + sizeof salt - 1, keystore->length);
    writer_slice(keystore, (struct slice){(const char *)checksum, sizeof checksum});
    return !keystore->failed;
}
