#include "policy/request_line.h"

#include "base/writer.h"

static bool copy_part(struct slice part, char *into, size_t size)
{
    struct writer copy = {.data = into, .capacity = size - 1};

    for (size_t i = 0; i < part.length; i++) {
        if (part.data[i] <= ' ' || part.data[i] > '~' || part.data[i] == '\\' || part.data[i] == '?')
            return false;
        writer_slice(&copy, part.data[i] == '"' ? slice_of("%22") : slice_first(slice_after(part, i), 1));
    }
    return part.length > 0 && !copy.failed;
}

bool request_line_make(struct slice method, struct slice path, struct request_line *line)
{
    *line = (struct request_line){0};
    return copy_part(method, line->method, sizeof line->method) &&
           copy_part(path, line->path, sizeof line->path);
}

bool request_line_equals(const struct request_line *one, const struct request_line *other)
{
    static const struct request_line none;

    one = one ? one : &none;
    other = other ? other : &none;
    return strcmp(one->method, other->method) == 0 && strcmp(one->path, other->path) == 0;
}
