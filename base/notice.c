#include "base/notice.h"

#include <stdarg.h>
#include <stdio.h>

static notice_handler *current_handler;

void notice_set_handler(notice_handler *handler)
{
    current_handler = handler;
}

void notice(const char *format, ...)
{
    char text[2 * KIB];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (current_handler)
        current_handler(text);
}
