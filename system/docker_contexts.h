/* The engines that this user's `docker` and `podman` commands can choose from. */
#pragma once

#include "base/string_list.h"

#define UNIX_SCHEME "unix://"

/* What `docker context use` has chosen. */
const char *docker_contexts_current(void);

/* "" if there is no such context. */
const char *docker_contexts_address(const char *name);

/* The real paths of the sockets that exist: those that variables and contexts name, and the usual ones. */
struct string_list docker_contexts_sockets(void);
