#include "program/message.h"

#include "base/notice.h"

#include <stdarg.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

static const char *program = "postern";
static message_diversion *diversion;
static void *diversion_context;

void message_divert(message_diversion *divert, void *context)
{
    diversion = divert;
    diversion_context = context;
}

static void print_notice(const char *text)
{
    message("%s", text);
}

void message_set_program(const char *name)
{
    program = name;
    notice_set_handler(print_notice);
}

const char *message_program(void)
{
    return program;
}

/* While a sandbox has the terminal, it is raw, and a line feed alone does not return to the margin. */
static const char *line_end(void)
{
    struct termios modes;

    return tcgetattr(STDERR_FILENO, &modes) == 0 && !(modes.c_oflag & OPOST) ? "\r\n" : "\n";
}

static void print_line(struct slice origin, struct slice text)
{
    char line[16 * KIB];
    struct writer writer = WRITER_OVER(line);

    writer_printable(&writer, origin.length > 0 ? slice_first(origin, KIB) : slice_of(program));
    writer_text(&writer, ": ");
    writer_printable(&writer, slice_first(text, 2 * KIB));
    writer_text(&writer, line_end());
    fwrite(writer.data, 1, writer.length, stderr);
}

__attribute__((format(printf, 2, 0))) static void say(const char *origin, const char *format,
                                                      va_list arguments)
{
    char text[2 * KIB];

    vsnprintf(text, sizeof text, format, arguments);
    if (!diversion || !diversion(diversion_context, text))
        print_line(slice_of(origin), slice_of(text));
}

void message_error(struct error *error)
{
    for (struct slice lines = error_lines(error); lines.length > 0;) {
        struct error_line line = error_next_line(&lines);

        print_line(line.origin, line.text);
    }
    error_clear(error);
}

void message(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(program, format, arguments);
    va_end(arguments);
}

void message_from(const char *origin, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(origin, format, arguments);
    va_end(arguments);
}
