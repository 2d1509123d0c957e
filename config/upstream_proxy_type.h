/* The type of `upstream_proxy`: a URL, or a block. No message quotes it, as it may hold a password. */
#pragma once

#include "config/key.h"

extern const struct key_type type_upstream_proxy; /* struct upstream_proxy */
