/* What a person should know of a name before allowing it. */
#pragma once

#include "policy/hostname.h"

#include <jansson.h>

/* Adds `domain`, `punycode` and `unicode_host` to a request that has `host`. */
void host_facts_add(json_t *request);

/* The first of the rules that the name could be mistaken for, or NULL. `rules` is an array of strings. */
const char *host_facts_resembled_rule(const struct hostname *host, const json_t *rules);

/* Frees the public suffix list, which the first call of the others loads. */
void host_facts_release(void);
