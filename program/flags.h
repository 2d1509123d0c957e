/* Command-line flags, on getopt_long, with the same manners in every command. */
#pragma once

#include "base/string_list.h"

#include <stdbool.h>
#include <stddef.h>

/* Exactly one of `value`, `list` and `is_set` is set. A table of flags ends with a NULL name. */
struct flag {
    const char *name;
    const char **value;
    struct string_list *list;
    bool *is_set;

    /* With `list`: */
    const char *stands_for; /* the flag has no argument, and adds this to the list */
    bool is_single;
    bool is_path; /* a "~" that the shell has left, as in --flag=~/file, is the home folder */
};

enum flags_result {
    FLAGS_RUN,
    FLAGS_ANSWERED, /* --help or --version */
    FLAGS_WRONG,    /* and said why */
};

/*
 * Fills the flags' targets, and `operands` with the other arguments. A command without operands passes NULL.
 * `help` is printed after "Usage: PROGRAM ". A flag with a single value cannot be given twice.
 */
MUST_USE enum flags_result flags_parse(int argc, char **argv, const struct flag *flags, const char *help,
                                       struct string_list *operands);

/* The exit status for a result other than FLAGS_RUN. */
int flags_exit_status(enum flags_result result);

void flags_print_version(void);
