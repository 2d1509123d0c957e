/* A sandbox's variables, as lists of NAME=VALUE in which a later entry wins. */
#pragma once

#include "base/string_list.h"
#include "sandbox/spec.h"

/* One of our own variables. */
const char *environment_or(const char *name, const char *otherwise);

/* The caller's variables for its terminal, locale and time zone. */
struct string_list environment_inherited(void);

/* The caller's TZ, or else the name of this machine's zone. NULL if it has none, or it is UTC. */
const char *environment_time_zone(void);

/* What steers each kind of client to the sidecar at this address. */
struct string_list environment_for_proxy(const struct spec *spec, const char *address);

/* The implied ones, then the operator's own, and then the secrets' placeholders. */
struct string_list environment_of_spec(const struct spec *spec);

/* For init, and not for commands. */
struct string_list environment_for_init(const struct spec *spec);
