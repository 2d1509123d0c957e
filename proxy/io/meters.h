/* The bytes sent under each rule, service and grant, for `upload_limit`. A reload keeps the counts. */
#pragma once

#include <stdint.h>

struct meter {
    const char *subject; /* stored right after this struct */
    uint64_t sent;
};

/* All zeros is empty. Only the operator makes subjects, so a sandbox cannot make it grow. */
struct meters {
    void *tree;
};

/* The meter lasts as long as the set. NULL when memory runs out. */
struct meter *meters_find(struct meters *meters, const char *subject);

void meters_free(struct meters *meters);
