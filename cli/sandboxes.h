/* What the commands that handle sandboxes share. */
#pragma once

#include "program/flags.h"
#include "sandbox/backend.h"

#define SANDBOXES_COMMAND_STATUS_HELP \
    "Exit status: the command's; 124 if it ran out of time, 125 if Postern failed, 126 if the command is\n" \
    "blocked or cannot be run, 127 if it is missing.\n"

const struct backend *sandboxes_backend_of_spec(const struct spec *spec);
const struct backend *sandboxes_backend_of_record(const json_t *record);

/* Returns the count of the arguments before "--", and adds those after it to `command`. */
int sandboxes_split(int argc, char **argv, struct string_list *command);

/* As flags_parse, for the arguments before "--". Those after it go to `command`. `name` may be NULL. */
MUST_USE enum flags_result sandboxes_parse(int argc, char **argv, const struct flag *flags, const char *help,
                                           const char **name, struct string_list *command);

/* The record of a sandbox that must exist. NULL, and says why, if it does not. */
json_t *sandboxes_load(const char *name);

/* Whether its supervisor answers visits. Says why not. */
MUST_USE bool sandboxes_check_open(const json_t *record);

/* For NAME PATH. `path` may hold a default. If `record` gets NULL, the result is the exit status. */
int sandboxes_parse_file_call(int argc, char **argv, const struct flag *flags, const char *help,
                              json_t **record, const char **path);

/*
 * Once it is down: says where a private workspace stays, unless it is empty or discarded. False if that
 * fails.
 */
bool sandboxes_leave_workspace(const json_t *record, bool discards);

/* A record as `ls --json` shows it. */
json_t *sandboxes_public_view(const json_t *record);

void sandboxes_tell_published(const json_t *record);
