/* The type of the `requests` key. */
#pragma once

#include "config/key.h"

extern const struct key_type type_requests; /* struct request_rules; its flag takes a host that may be read */
