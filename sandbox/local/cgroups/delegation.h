/* Where in version 2 this process may make cgroups, without leaving any limit that it is under. */
#pragma once

#include "base/string_list.h"

/* The first limit that is set on this cgroup itself, as NAME=VALUE, or NULL. `usual_tasks` is a pids.max that
 * does not count. */
const char *delegation_find_limit(const char *cgroup, const char *usual_tasks);

/* A cgroup that has been delegated to us, with as many of the controllers enabled below it as can be; or
 * NULL. */
const char *delegation_prepare_parent(struct string_list controllers);
