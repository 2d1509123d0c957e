#include "init/report.h"

#include "init/protocol.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool has_failed;
static bool is_quiet;

void report_only_failures(void)
{
    is_quiet = true;
}

void report_ok(const char *check, const char *words)
{
    if (!is_quiet)
        dprintf(STDOUT_FILENO, "ok %s: %s\n", check, words);
}

__attribute__((format(printf, 3, 0))) static void report(const char *kind, const char *check,
                                                         const char *format, va_list arguments)
{
    char words[512];

    vsnprintf(words, sizeof words, format, arguments);
    dprintf(is_quiet ? STDERR_FILENO : STDOUT_FILENO, "%s %s: %s\n", kind, check, words);
}

void report_note(const char *check, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report("note", check, format, arguments);
    va_end(arguments);
}

void report_failure(const char *check, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report("failed", check, format, arguments);
    va_end(arguments);
    has_failed = true;
}

void report_fatal(const char *check, const char *what)
{
    report_failure(check, "cannot %s: %s", what, strerror(errno));
    exit(EXIT_POSTERN_FAILED);
}

bool report_has_failure(void)
{
    return has_failed;
}

static void mark(const char *word)
{
    if (has_failed)
        exit(EXIT_POSTERN_FAILED);
    if (!is_quiet)
        dprintf(STDOUT_FILENO, "%s\n", word);
}

char report_pause(void)
{
    char byte;

    mark("pause");
    if (read(STDIN_FILENO, &byte, 1) != 1)
        exit(EXIT_POSTERN_FAILED);
    return byte;
}

void report_end(void)
{
    mark("end");
}
