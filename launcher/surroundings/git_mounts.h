/* Gives a sandbox a mirror in the place of each git folder that it could write. docs/git.md has the reasons.
 */
#pragma once

#include "sandbox/backend.h"

/* Shows the rest of the workspace's checkout, if git needs that. It can change the working folder. */
void git_mounts_show_checkout(struct spec *spec);

/* Adds the plans and their mounts. Nothing is made yet. */
void git_mounts_plan(struct sandbox *sandbox);
