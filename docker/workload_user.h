/* Which user the workload runs as, so that what it writes in a mounted folder is the operator's. */
#pragma once

#include "docker/engine_facts.h"
#include "sandbox/spec.h"

struct user_ids {
    unsigned uid;
    unsigned gid;
};

struct workload_user {
    struct user_ids ids;
    struct user_ids operator; /* whose the operator's files are, as the container sees them */
    bool has_root_capabilities;
};

struct workload_user workload_user_choose(const struct spec *spec, const struct engine_facts *facts);

/* As UID:GID. */
const char *workload_user_format(struct user_ids ids);
