#include "audit/source.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define TEXT_SIZE (12 * KIB)
#define PACKED_SIZE (4 * KIB)

struct source_buffers {
    size_t start;
    size_t end;
    bool is_in_long_line;
    bool is_in_member; /* of a gzip file, which may have several */
    z_stream zip;
    unsigned char packed[PACKED_SIZE];
    char text[TEXT_SIZE];
};

static size_t read_raw(struct source *source, void *into, size_t size)
{
    ssize_t count = source->is_stream ? read(source->fd, into, size)
                                      : pread(source->fd, into, size, (off_t)source->offset);

    if (count < 0)
        source->failure = strerror(errno);
    source->offset += count > 0 ? (size_t)count : 0;
    return count > 0 ? (size_t)count : 0;
}

static size_t read_gzip(struct source *source, char *into, size_t size)
{
    struct source_buffers *buffers = source->buffers;
    z_stream *zip = &buffers->zip;

    zip->next_out = (unsigned char *)into;
    zip->avail_out = (unsigned)size;
    while (zip->avail_out == size && !source->failure) {
        if (zip->avail_in == 0) {
            zip->next_in = buffers->packed;
            zip->avail_in = (unsigned)read_raw(source, buffers->packed, PACKED_SIZE);
        }
        if (zip->avail_in == 0 && !buffers->is_in_member)
            break;
        int result = inflate(zip, Z_NO_FLUSH);
        buffers->is_in_member = result != Z_STREAM_END;
        if (result == Z_STREAM_END)
            inflateReset(zip);
        else if (result != Z_OK && !source->failure)
            source->failure =
                result == Z_BUF_ERROR ? "its gzip data is cut short" : "its gzip data is damaged";
    }
    return size - zip->avail_out;
}

/* gzread would wait for a full buffer, and hold up the lines of a pipe. */
static size_t read_text(struct source *source, char *into, size_t size)
{
    struct source_buffers *buffers = source->buffers;

    if (source->is_gzipped)
        return read_gzip(source, into, size);
    if (source->offset > 0)
        return read_raw(source, into, size);
    size_t count = read_raw(source, into, PACKED_SIZE);
    if (!slice_starts_with((struct slice){into, count}, "\x1f\x8b"))
        return count;
    source->is_gzipped = true;
    buffers->zip = (z_stream){.next_in = memcpy(buffers->packed, into, count), .avail_in = (unsigned)count};
    if (inflateInit2(&buffers->zip, 16 + MAX_WBITS) != Z_OK)
        source->failure = "memory has run out";
    return read_gzip(source, into, size);
}

static struct slice buffered(const struct source_buffers *buffers)
{
    return (struct slice){buffers->text + buffers->start, buffers->end - buffers->start};
}

bool source_is_drained(const struct source *source)
{
    return !source->buffers || !slice_has(buffered(source->buffers), '\n');
}

/* Returns whether there is more than before. */
static bool fill(struct source *source)
{
    struct source_buffers *buffers = source->buffers;

    buffers->end -= buffers->start;
    memmove(buffers->text, buffers->text + buffers->start, buffers->end);
    buffers->start = 0;
    size_t count =
        source->failure ? 0 : read_text(source, buffers->text + buffers->end, TEXT_SIZE - buffers->end);
    buffers->end += count;
    return count > 0;
}

bool source_next(struct source *source, struct slice *line)
{
    if (!source->buffers && !(source->buffers = calloc(1, sizeof *source->buffers))) {
        source->failure = "memory has run out";
        return false;
    }
    for (struct source_buffers *buffers = source->buffers;;) {
        *line = buffered(buffers);
        const char *end = memchr(line->data, '\n', line->length);
        if (!end && line->length < TEXT_SIZE && fill(source))
            continue;
        *line = slice_first(buffered(buffers), end ? (size_t)(end - line->data) + 1 : TEXT_SIZE);
        if (line->length == 0 ||
            (!end && line->length < TEXT_SIZE && source->may_grow && !source->is_gzipped))
            return false;

        bool is_continuation = buffers->is_in_long_line;
        buffers->start += line->length;
        buffers->is_in_long_line = !end;
        if (!is_continuation) {
            source->line_number++;
            return true;
        }
    }
}

void source_suspend(struct source *source)
{
    if (source->buffers && source->is_gzipped)
        inflateEnd(&source->buffers->zip);
    else if (source->buffers)
        source->offset -= buffered(source->buffers).length;
    free(source->buffers);
    source->buffers = NULL;
}
