/* Writes manifests as YAML that means the same to kubectl. */
#pragma once

#include "base/macros.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

MUST_USE bool manifest_writer_print(const json_t *documents, FILE *to);
