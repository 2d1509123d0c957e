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

void report_failure(const char *check, const char *format, ...)
{
    char words[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    dprintf(is_quiet ? STDERR_FILENO : STDOUT_FILENO, "failed %s: %s\n", check, words);
    has_failed = true;
}

void report_fatal(const char *check, const char *what)
{
    report_failure(check, "cannot %s: %s", what, strerror(errno));
    exit(EXIT_POSTERN_FAILED);
}

static void mark(const char *word)
{
    if (has_failed)
        exit(EXIT_POSTERN_FAILED);
    if (!is_quiet)
        dprintf(STDOUT_FILENO, "%s\n", word);
}

void report_pause(void)
{
    mark("pause");
    if (read(STDIN_FILENO, &(char){0}, 1) != 1)
        exit(EXIT_POSTERN_FAILED);
}

void report_end(void)
{
    mark("end");
}
