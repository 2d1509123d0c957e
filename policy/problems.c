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

bool problems_add_no_break_space(struct slice text, struct problems *problems, struct place place)
{
    static const char *const spaces[] = {"\u00a0", "\u2002", "\u2003", "\u2009",
                                         "\u200b", "\u202f", "\u3000"};

    for (size_t i = 0; i < COUNT_OF(spaces); i++) {
        if (memmem(text.data, text.length, spaces[i], strlen(spaces[i]))) {
            problems_add(problems, place, "this line has a no-break space or its like: type plain spaces");
            return true;
        }
    }
    return false;
}
