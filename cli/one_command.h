/* What `run` and `agent` share: a sandbox that lasts for one command. */
#pragma once

#include "launcher/spec_builder.h"

/* Gives a hint if the working directory has a policy file, and no file was named. */
void one_command_mention_ignored_policy(const struct policy_source *source);

/* Returns the exit status. `agent` is the name of the spec's profile, or NULL. */
int one_command_run(struct spec *spec, struct string_list command, const char *agent, struct error *error);
