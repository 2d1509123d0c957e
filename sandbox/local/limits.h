/* A local sandbox's `resources`: cgroups where this user can have them, and otherwise rlimits. */
#pragma once

#include "base/error.h"
#include "sandbox/backend.h"

/* The entry in the state's cgroups for one that can be frozen and killed. */
#define LIMITS_FREEZER "freezer"

/* Whether a cgroup would be of any use. Asking systemd for one takes about as long as the rest of a start. */
bool limits_want_cgroups(const struct spec *spec);

/*
 * Puts the sandbox's first process, which must not have forked yet, into cgroups, and notes them in the
 * state. Gives a notice of each limit that is weaker than was asked, or missing. Returns the variables with
 * which init does the rest.
 */
struct string_list limits_apply(struct sandbox *sandbox, pid_t first);

/* Kills what is still in them, where the kernel can. */
bool limits_remove(const struct sandbox_state *state, struct error *error);
