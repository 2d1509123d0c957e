/* What a sandbox depends on and Postern does not choose. Each adds its findings, and returns the facts for a
 * report. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

json_t *platform_describe_machine(void);

/* JSON's null if no engine answers. Unless `is_needed`, it only says whether one does. */
json_t *platform_describe_engine(bool is_needed);
