/* Reads manifests in YAML or JSON, with the types that kubectl gives their values. */
#pragma once

#include "base/error.h"

#include <jansson.h>

#define MANIFESTS_SIZE_MAX (8 * MIB)

/* Returns a list of the documents that are not empty. `name` is for messages. */
json_t *manifest_reader_parse(const char *name, struct slice bytes, struct error *error);

/* What this text means if it has no quotes. */
json_t *manifest_reader_plain_value(const char *text);
