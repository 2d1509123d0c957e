/* From DeerFlow's variables to the channel's setup message. */
#pragma once

#include <jansson.h>

/* NULL, and says why, for a variable that is unknown or malformed. */
json_t *setup_from_environment(const char *ech);
