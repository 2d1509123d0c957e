#include "common/message.h"

#include "common/writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

static const char *program = "postern";

void message_set_program(const char *name)
{
    program = name;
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

__attribute__((format(printf, 2, 0))) static void say(const char *origin, const char *format,
                                                      va_list arguments)
{
    char text[2048];
    char line[8 * sizeof text];
    struct writer writer = WRITER_OVER(line);

    vsnprintf(text, sizeof text, format, arguments);
    writer_printable(&writer, slice_first(slice_of(origin), sizeof text / 2));
    writer_text(&writer, ": ");
    writer_printable(&writer, slice_of(text));
    writer_text(&writer, line_end());
    fwrite(writer.data, 1, writer.length, stderr);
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
