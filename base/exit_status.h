/* Exit statuses, beside EXIT_SUCCESS and EXIT_FAILURE. From 124 on they are those of a shell and of
 * timeout(1). */
#pragma once

enum {
    EXIT_USAGE = 2, /* a mistake in the arguments or the policy */
    EXIT_TIMED_OUT = 124,
    EXIT_POSTERN_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};
