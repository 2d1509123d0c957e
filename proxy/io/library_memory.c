#include "proxy/io/library_memory.h"

#include "base/wipe.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <stdlib.h>

static struct pool *counting; /* OpenSSL's allocator has no context */
static uint64_t failures;

static void count(void *block, ptrdiff_t sign)
{
    if (counting)
        counting->used_by_libraries += sign * (ptrdiff_t)malloc_usable_size(block);
}

static void *resize(void *block, size_t size)
{
    bool has_room = !counting || pool_in_use(counting) + size <= counting->limit;

    count(block, -1);
    void *resized = has_room ? realloc(block, size ? size : 1) : NULL;
    count(resized ? resized : block, 1);
    failures += !resized;
    return resized;
}

static void *resize_for_openssl(void *block, size_t size, const char *file, int line)
{
    (void)file;
    (void)line;
    return resize(block, size);
}

static void *allocate_for_openssl(size_t size, const char *file, int line)
{
    return resize_for_openssl(NULL, size, file, line);
}

/* It wipes its keys itself, and encrypts what we write in place. */
static void free_for_openssl(void *block, const char *file, int line)
{
    (void)file;
    (void)line;
    count(block, -1);
    free(block);
}

void library_memory_prepare(void)
{
    static bool is_prepared;

    INVARIANT(is_prepared ||
              CRYPTO_set_mem_functions(allocate_for_openssl, resize_for_openssl, free_for_openssl));
    is_prepared = true;
}

void library_memory_count_in(struct pool *pool)
{
    counting = pool;
}

uint64_t library_memory_failures(void)
{
    return failures;
}

static void *resize_for_nghttp2(void *block, size_t size, void *unused)
{
    (void)unused;
    return resize(block, size);
}

static void *allocate_for_nghttp2(size_t size, void *unused)
{
    return resize_for_nghttp2(NULL, size, unused);
}

static void *allocate_zeros_for_nghttp2(size_t number, size_t size, void *unused)
{
    size_t total;
    void *block = __builtin_mul_overflow(number, size, &total) ? NULL : allocate_for_nghttp2(total, unused);

    return block ? memset(block, 0, total) : NULL;
}

/* It copies each header. */
static void free_for_nghttp2(void *block, void *unused)
{
    (void)unused;
    count(block, -1);
    wipe_free(block);
}

nghttp2_mem *library_memory_for_nghttp2(void)
{
    static nghttp2_mem functions = {.malloc = allocate_for_nghttp2,
                                    .free = free_for_nghttp2,
                                    .calloc = allocate_zeros_for_nghttp2,
                                    .realloc = resize_for_nghttp2};

    return &functions;
}
