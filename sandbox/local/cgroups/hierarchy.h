/* The kernel's cgroups, as folders and files. */
#pragma once

#include "base/string_list.h"

#include <sys/types.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

bool hierarchy_is_unified(void);

/* A process's cgroup, or NULL. Version 2 takes no notice of `controller`. */
const char *hierarchy_cgroup_of(pid_t pid, const char *controller);

/* Trimmed; "" if there is no such file. */
const char *hierarchy_read(const char *cgroup, const char *name);
bool hierarchy_write(const char *cgroup, const char *name, const char *text);

/* The ids of the processes that are directly in it. */
struct string_list hierarchy_processes(const char *cgroup);

/* Makes the cgroup if it has to. */
bool hierarchy_move(const char *process, const char *cgroup);
