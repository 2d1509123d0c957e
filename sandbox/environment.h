/* A sandbox's variables, as lists of NAME=VALUE in which a later entry wins. */
#pragma once

#include "base/string_list.h"
#include "sandbox/spec.h"

/* One of our own variables. */
const char *environment_or(const char *name, const char *otherwise);

/* TERM and LANG, where the caller has them. */
struct string_list environment_inherited(void);

/* What steers each kind of client to the sidecar at this address. */
struct string_list environment_for_proxy(const struct spec *spec, const char *address);

/* What makes clients trust the sandbox's authority, then the operator's own, and then the secrets'
 * placeholders. */
struct string_list environment_of_spec(const struct spec *spec);

/* For init, and not for commands. */
struct string_list environment_for_permits(const struct settings *settings);
