/* A warning or a word of progress, from a library whose work goes on. The program chooses where it goes. */
#pragma once

#include "base/macros.h"

typedef void notice_handler(const char *text);

/* Until this is called, notices go nowhere. */
void notice_set_handler(notice_handler *handler);

PRINTF_LIKE(1) void notice(const char *format, ...);
