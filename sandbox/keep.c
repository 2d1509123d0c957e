#include "sandbox/keep.h"

#include "common/message.h"
#include "common/writer.h"
#include "sandbox/init/protocol.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The chain shows a leak checker that these blocks are meant to stay. */
struct block {
    struct block *earlier;
    max_align_t data[];
};

void *keep_bytes(size_t size)
{
    static struct block *latest;
    struct block *block = calloc(1, sizeof *block + size);

    if (!block) {
        message("out of memory");
        exit(EXIT_POSTERN_FAILED);
    }
    block->earlier = latest;
    latest = block;
    return block->data;
}

void *keep_growing(void *items, size_t count, size_t item_size)
{
    bool is_full = (count & (count - 1)) == 0; /* at 0 and at each power of two */

    if (!is_full)
        return items;
    void *larger = keep_bytes((2 * count + 2) * item_size);
    return items ? memcpy(larger, items, count * item_size) : larger;
}

char *keep_slice(struct slice text)
{
    return memcpy(keep_bytes(text.length + 1), text.data, text.length);
}

char *keep_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = keep_bytes(size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

char *keep_printable(const char *text)
{
    size_t size = 4 * strlen(text) + 2;
    struct writer writer = {.data = keep_bytes(size), .capacity = size};

    writer_printable(&writer, slice_of(text));
    return writer.data;
}

void words_add_all(struct words *words, const char *const *more)
{
    for (; more && *more; more++) {
        words->items = keep_growing(words->items, words->count, sizeof *words->items);
        words->items[words->count++] = *more;
    }
}

char *words_join(struct words words, const char *separator)
{
    size_t size = 1;

    for (size_t i = 0; i < words.count; i++)
        size += strlen(words.items[i]) + strlen(separator);
    char *text = keep_bytes(size);
    char *end = text;
    for (size_t i = 0; i < words.count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? separator : ""), words.items[i]);
    return text;
}
