/* The locks in the state folder. Closing a lock's descriptor gives it up, so no crash or reboot leaves one
 * held. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Waits for the right to change the sandbox, or the image, of this name. -1 on failure, or after `seconds`.
 */
int locks_take_name(const char *name, unsigned seconds, struct error *error);

/* -1 if someone else has it. */
int locks_try_name(const char *name);

/* An instance of a sandbox is alive while any process holds this. -1 on failure. */
int locks_take_instance(const char *instance, struct error *error);

/* In doubt it is, so that nothing of it is removed. */
bool locks_is_alive(const char *instance);

/* Sends a signal to the processes that hold an instance's lock: to all of them, or with `only`, to that one.
 */
void locks_signal_holders(const char *instance, pid_t only, int number);
