/* The policy file's JSON Schema, for editors. */
#pragma once

#include <jansson.h>

json_t *schema_make(void);
