#include "policy/problems.h"

#include "base/notice.h"

#include <limits.h>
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

bool problems_report(struct problems *problems, const char *origin, struct error *error)
{
    size_t count = problems->count;

    for (size_t i = 0; i < count && i < PROBLEMS_KEPT; i++) {
        const struct problem *problem = &problems->kept[i];
        char place[PATH_MAX + 32];

        if (problem->place.line > 0)
            snprintf(place, sizeof place, "%s:%u:%u", origin, problem->place.line, problem->place.column);
        else /* a message about a flag may name it already */
            snprintf(place, sizeof place, "%s",
                     slice_starts_with(slice_of(problem->text), origin) ? "" : origin);
        error_add_from(error, place, "%s", problem->text);
    }
    if (count > PROBLEMS_KEPT)
        error_add_from(error, origin, "and %zu more mistakes", count - PROBLEMS_KEPT);
    problems->count = 0;
    return count == 0;
}

void problems_tell(const struct problems *warnings, const char *path)
{
    for (size_t i = 0; i < warnings->count && i < PROBLEMS_KEPT; i++)
        notice("%s:%u: warning: %s", path, warnings->kept[i].place.line, warnings->kept[i].text);
    if (warnings->count > PROBLEMS_KEPT)
        notice("%s: and %zu more warnings", path, warnings->count - PROBLEMS_KEPT);
}
