/* The mistakes found in a policy, collected so that one run reports them all. */
#pragma once

#include "base/error.h"

#define PROBLEMS_KEPT 100

/* The arguments of a "%.*s" that quotes input, cut short so that the cure still fits. */
#define EXCERPT(slice) SLICE_ARGS(slice_first(slice, 100))

/* Counted from 1. Line 0 stands for no place in particular. */
struct place {
    uint32_t line;
    uint32_t column;
};

struct problem {
    struct place place;
    char text[376]; /* the cause, then the cure; quotes input, so escape it for a terminal */
};

/* All zeros is the empty list. The first PROBLEMS_KEPT by place are kept, in order; the rest are counted. */
struct problems {
    size_t count;
    struct problem kept[PROBLEMS_KEPT];
};

PRINTF_LIKE(3) void problems_add(struct problems *problems, struct place place, const char *format, ...);

/* YAML takes a no-break space for a letter. Returns whether `text` has one. */
bool problems_add_no_break_space(struct slice text, struct problems *problems, struct place place);

/* Moves them to the error. `origin` is their file or flag. Returns whether there were none. */
MUST_USE bool problems_report(struct problems *problems, const char *origin, struct error *error);

/* Gives each as a notice, for those that are only warnings. */
void problems_tell(const struct problems *warnings, const char *path);
