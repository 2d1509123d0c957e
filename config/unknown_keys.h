/* Keys beside `network` that Postern does not read: which are mistakes, and which are worth a warning. */
#pragma once

#include "config/config.h"

config_unknown_key_handler unknown_keys_check_top;
config_unknown_key_handler unknown_keys_check_under_sandbox;
