/* The contexts in the configuration of the `docker` command. Reading its files is quicker than asking it. */
#pragma once

#include "base/string_list.h"

/* The one that `docker context use` has chosen, or "default". */
const char *docker_contexts_current(void);

/* The real paths of the Unix sockets that DOCKER_HOST and the contexts lead to. */
struct string_list docker_contexts_sockets(void);
