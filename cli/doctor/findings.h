/* What `postern doctor` has found. A sandbox's supervisor, which is a fork, adds to the same list. */
#pragma once

#include "sandbox/spec.h"

#include <jansson.h>

/* Comes first. With `is_quiet`, findings are not printed as they come. False with errno set. */
MUST_USE bool findings_open(bool is_quiet);

/* `text` is like "NAME: words". */
void findings_add(enum check_result result, const char *text);

bool findings_mention(const char *words);

/* A list of objects with result, check and text. */
json_t *findings_to_json(void);
