/* The type of the `secrets` key. */
#pragma once

#include "config/key.h"

/* struct secrets. It takes the values of variables, and leaves files and commands for later. */
extern const struct key_type type_secrets;
