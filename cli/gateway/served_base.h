/* The base policy that a gateway serves. It follows its file, so a change needs no restart. */
#pragma once

#include "approval/gateway/gateway_state.h"

/* Fails if the file cannot be used now. */
MUST_USE bool served_base_open(const char *path, struct error *error);

/* For gateway_options. */
struct gateway_base served_base_read(void);

void served_base_close(void);
