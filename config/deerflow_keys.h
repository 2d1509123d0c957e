/* The keys of DeerFlow's config.yaml that are its own business. */
#pragma once

#include "config/config.h"

bool deerflow_keys_has(const struct config_field *field, bool is_under_sandbox);
