/* A sandbox's variables, as lists of NAME=VALUE in which a later entry wins. */
#pragma once

#include "base/string_list.h"
#include "config/settings.h"

/* One of our own variables. */
const char *environment_or(const char *name, const char *otherwise);

/* TERM and LANG, where the caller has them. */
struct string_list environment_inherited(void);

/* What steers each kind of client to the sidecar at this address. */
struct string_list environment_for_proxy(const char *address);

/* For init, and not for commands. */
struct string_list environment_for_permits(const struct settings *settings);
