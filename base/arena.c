#include "base/arena.h"

#include "base/exit_status.h"
#include "base/notice.h"
#include "base/writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct arena_block {
    struct arena_block *earlier;
    max_align_t data[];
};

static struct arena_block *latest;

struct arena_mark arena_mark(void)
{
    return (struct arena_mark){latest};
}

void arena_release(struct arena_mark mark)
{
    while (latest != mark.latest) {
        struct arena_block *block = latest;

        latest = block->earlier;
        free(block);
    }
}

void *arena_alloc(size_t size)
{
    struct arena_block *block = calloc(1, sizeof *block + size);

    if (!block) {
        notice("out of memory");
        exit(EXIT_POSTERN_FAILED);
    }
    block->earlier = latest;
    latest = block;
    return block->data;
}

void *arena_grow(void *items, size_t count, size_t item_size)
{
    bool is_full = (count & (count - 1)) == 0; /* at 0 and at each power of two */

    if (!is_full)
        return items;
    void *larger = arena_alloc((2 * count + 2) * item_size);
    return items ? memcpy(larger, items, count * item_size) : larger;
}

char *arena_copy(struct slice text)
{
    return memcpy(arena_alloc(text.length + 1), text.data, text.length);
}

char *arena_string(const char *text)
{
    return arena_copy(slice_of(text));
}

char *arena_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = arena_alloc(size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

char *arena_printable(const char *text)
{
    size_t size = 4 * strlen(text) + 2;
    struct writer writer = {.data = arena_alloc(size), .capacity = size};

    writer_printable(&writer, slice_of(text));
    return writer.data;
}
