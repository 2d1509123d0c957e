/* What one key shows over a command's screen: its sandbox's requests. */
#pragma once

#include "sandbox/execution.h"

execution_menu menu_show;
