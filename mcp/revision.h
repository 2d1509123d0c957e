/* What differs between MCP's revisions, as far as a server with only tools is concerned. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct revision {
    const char *name;
    bool takes_batches;
    bool is_stateless; /* it has no `initialize` and no `ping`, and each request names it */
};

/* NULL if it is unknown. */
const struct revision *revision_find(const json_t *name);

/* The answer to `initialize`. A client whose revision is unknown is offered the latest, and decides. */
const struct revision *revision_negotiate(const json_t *wanted);

/* Newest first. */
json_t *revision_names(void);
