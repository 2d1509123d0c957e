/* What the commands that handle sandboxes share. */
#pragma once

#include "common/flags.h"
#include "sandbox/backend.h"

const struct backend *sandboxes_backend_of_spec(const struct spec *spec);
const struct backend *sandboxes_backend_of_record(const json_t *record);

/* As flags_parse, for the arguments before "--". Those after it go to `command`. `name` may be NULL. */
MUST_USE enum flags_result sandboxes_parse(int argc, char **argv, const struct flag *flags, const char *help,
                                           const char **name, struct words *command);

/* The record of a sandbox that must exist. NULL, and says why, if it does not. */
json_t *sandboxes_load(const char *name);

/* A record as `ls --json` shows it. */
json_t *sandboxes_public_view(const json_t *record);

void sandboxes_tell_published(const json_t *record);
