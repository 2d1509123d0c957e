#include "policy/problems.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool comes_before(struct place one, struct place other)
{
    return one.line != other.line ? one.line < other.line : one.column < other.column;
}

void problems_add(struct problems *problems, struct place place, const char *format, ...)
{
    size_t kept = problems->count < PROBLEMS_KEPT ? problems->count : PROBLEMS_KEPT;
    size_t index = kept;

    problems->count++;
    while (index > 0 && comes_before(place, problems->kept[index - 1].place))
        index--;
    if (index == PROBLEMS_KEPT)
        return;

    struct problem *problem = &problems->kept[index];
    size_t moved = (kept < PROBLEMS_KEPT ? kept : PROBLEMS_KEPT - 1) - index;
    memmove(problem + 1, problem, moved * sizeof *problem);
    problem->place = place;

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
}
