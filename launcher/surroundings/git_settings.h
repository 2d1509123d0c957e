/* The system-wide config of the sandbox's git: the user's name and habits, and the way to a secret. */
#pragma once

#include "sandbox/spec.h"

/* `hidden` has the canonical paths that git must not add. */
void git_settings_supply(struct spec *spec, struct string_list hidden);
