/* What a person should know of a name before allowing it. */
#pragma once

#include "policy/hostname.h"

#include <jansson.h>

/* Loads the public suffix list. After that, any thread may call the others. */
void host_facts_load(void);

/* The part that its owner registered; all of a name that is itself a public suffix. It points into `host`. */
const char *host_facts_domain(const char *host);

/* Adds `domain`, `punycode` and `unicode_host` to a request that has `host`. */
void host_facts_add(json_t *request);

void host_facts_release(void);
