/* What the commands that handle sandboxes share. */
#pragma once

#include "launcher/spec_builder.h"
#include "program/flags.h"
#include "sandbox/state.h"

#define SANDBOXES_COMMAND_STATUS_HELP \
    "Exit status: that of the command; 124 if it ran out of time, 125 if Postern failed, 126 if the " \
    "command is\n" \
    "blocked or cannot be run, 127 if it is missing.\n"

/* Returns the count of the arguments before "--", and adds those after it to `command`. */
int sandboxes_split(int argc, char **argv, struct string_list *command);

/* As flags_parse, for the arguments before "--". Those after it go to `command`. `name` may be NULL. */
MUST_USE enum flags_result sandboxes_parse(int argc, char **argv, const struct flag *flags, const char *help,
                                           const char **name, struct string_list *command,
                                           struct error *error);

/* Whether the operands are exactly one name that a sandbox can have. */
MUST_USE bool sandboxes_check_one_name(struct string_list operands, struct error *error);

/* Opens the state folder, and builds the spec. Returns an exit status; the caller frees the spec either way.
 */
MUST_USE int sandboxes_build_spec(const struct spec_request *request, struct spec *spec, struct error *error);

/* Opens the state folder, and loads a sandbox that must exist. NULL on failure. */
struct sandbox_state *sandboxes_find(const char *name, struct error *error);

/* The same for one that must take commands and file calls. */
struct sandbox_state *sandboxes_find_open(const char *name, struct error *error);

/* For NAME PATH. `path` may hold a default. If `state` gets NULL, the result is the exit status. */
int sandboxes_parse_file_call(int argc, char **argv, const struct flag *flags, const char *help,
                              struct sandbox_state **state, const char **path, struct error *error);
