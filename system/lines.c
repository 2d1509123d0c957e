#include "system/lines.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/wipe.h"

ssize_t lines_fill(struct lines *lines, int fd)
{
    /* Pages that are never written to cost nothing, so a generous limit is cheap. */
    if (!lines->data && !(lines->data = malloc(lines->limit)))
        return -1;
    if (lines_peek(lines).length == 0)
        lines->searched = lines->end - lines->start;
    if (lines->start > 0)
        memmove(lines->data, lines->data + lines->start, lines->end - lines->start);
    if (lines->may_hold_secrets)
        explicit_bzero(lines->data + lines->end - lines->start, lines->start);
    lines->end -= lines->start;
    lines->start = 0;
    if (lines->end == lines->limit) {
        errno = EMSGSIZE;
        return -1;
    }
    ssize_t count = read(fd, lines->data + lines->end, lines->limit - lines->end);
    if (count > 0)
        lines->end += (size_t)count;
    return count;
}

struct slice lines_peek(const struct lines *lines)
{
    if (lines->start == lines->end)
        return slice_of("");
    const char *first = lines->data + lines->start;
    const char *last = memchr(first + lines->searched, '\n', lines->end - lines->start - lines->searched);

    return (struct slice){first, last ? (size_t)(last - first) + 1 : 0};
}

struct slice lines_held(const struct lines *lines)
{
    return lines->data ? (struct slice){lines->data + lines->start, lines->end - lines->start} : slice_of("");
}

void lines_drop(struct lines *lines, struct slice line)
{
    lines->searched = 0;
    lines->start += line.length;
    if (lines->may_hold_secrets)
        explicit_bzero(unconst(line.data), line.length);
}

struct slice lines_await(struct lines *lines, int fd, int timeout_ms)
{
    struct slice line;

    while ((line = lines_peek(lines)).length == 0) {
        if (poll(&(struct pollfd){fd, POLLIN}, 1, timeout_ms) <= 0 || lines_fill(lines, fd) <= 0)
            return slice_of("");
    }
    lines_drop(lines, line);
    return line;
}

void lines_free(struct lines *lines)
{
    if (lines->data)
        explicit_bzero(lines->data, lines->end);
    free(lines->data);
    *lines = (struct lines){.limit = lines->limit};
}

bool lines_send_json(int fd, json_t *value, int flags)
{
    char *text = json_dumps(value, JSON_COMPACT);

    json_decref(value);
    if (!text)
        return false;
    size_t size = strlen(text) + 1;
    text[size - 1] = '\n';
    bool is_sent = send(fd, text, size, flags | MSG_NOSIGNAL) == (ssize_t)size;
    wipe_free(text);
    return is_sent;
}
