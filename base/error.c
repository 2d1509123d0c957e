#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#define ESCAPED_BYTE_MAX 4

static void add_line(struct error *error, struct error_line line)
{
    struct writer *lines = &error->lines;

    if (!writer_grow(lines, ESCAPED_BYTE_MAX * (line.origin.length + line.text.length) + sizeof "\t\n")) {
        lines->failed = true;
        return;
    }
    writer_printable(lines, line.origin);
    writer_char(lines, '\t');
    writer_printable(lines, line.text);
    writer_char(lines, '\n');
}

void error_add_list(struct error *error, const char *origin, const char *format, va_list arguments)
{
    struct error_text formatted;

    vsnprintf(formatted.text, sizeof formatted.text, format, arguments);
    add_line(error, (struct error_line){slice_first(slice_of(origin), KIB), slice_of(formatted.text)});
}

bool error_add(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    error_add_list(error, "", format, arguments);
    va_end(arguments);
    return false;
}

bool error_add_from(struct error *error, const char *origin, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    error_add_list(error, origin, format, arguments);
    va_end(arguments);
    return false;
}

bool error_is_set(const struct error *error)
{
    return error_lines(error).length > 0;
}

struct slice error_lines(const struct error *error)
{
    if (error->lines.length > 0)
        return writer_result(&error->lines);
    return slice_of(error->lines.failed ? "\tout of memory\n" : "");
}

struct error_line error_next_line(struct slice *lines)
{
    struct slice text = slice_cut(lines, '\n');
    struct slice origin = slice_cut(&text, '\t');

    return (struct error_line){origin, text};
}

void error_add_lines(struct error *error, struct slice lines)
{
    while (lines.length > 0)
        add_line(error, error_next_line(&lines));
}

struct error_text error_cause(const struct error *error)
{
    struct slice lines = error_lines(error);
    struct error_line first = error_next_line(&lines);
    struct error_text cause;

    snprintf(cause.text, sizeof cause.text, "%.*s%s%.*s", SLICE_ARGS(first.origin),
             first.origin.length > 0 ? ": " : "", SLICE_ARGS(first.text));
    return cause;
}

void error_clear(struct error *error)
{
    free(error->lines.data);
    *error = (struct error){0};
}
