/* Which engine a sandbox uses. It is settled once, and kept in the sandbox's record as NAME=VALUE entries. */
#pragma once

#include "base/error.h"
#include "base/string_list.h"

/* From this process's variables and Docker context. A later `docker context use` does not change it. */
MUST_USE bool engine_choice_own(struct string_list *choice, struct error *error);

bool engine_choice_is_podman(struct string_list choice);

/* The path of the engine's socket. NULL if only its command can reach it, or if Podman runs without one. */
const char *engine_choice_socket(struct string_list choice);

/* Whether it is the Podman that the `podman` command runs by itself. */
bool engine_choice_needs_service(struct string_list choice);

/* For a person: an address, a context or a command. */
const char *engine_choice_describe(struct string_list choice);

/* This process's variables, with the choice in place of any other. */
struct string_list engine_choice_environment(struct string_list choice);
