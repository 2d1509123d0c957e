/* Makes the process fit to run the loop: its standard streams, signals and descriptor limit. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stddef.h>

/* Call before anything opens a descriptor. False if a closed standard stream could not be filled. */
MUST_USE bool process_prepare(void);

/* After this, a write to `fd` fails with EAGAIN where it would have waited for a reader. */
void process_never_block_on(int fd);

/* Blocks these signals, up to a 0, and returns a descriptor from which they can be read, or -1. */
int process_catch_signals(const int *numbers);

/* For a process that holds a secret: it dumps no core, and the user's other processes cannot read its memory.
 */
void process_hide_memory(void);

/* Raises the limit on descriptors as far as it goes, and returns it. */
size_t process_raise_descriptor_limit(void);
