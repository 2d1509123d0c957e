/* The record that says who has launched a sandbox, where, and from what. */
#pragma once

#include "sandbox/supervisor/context.h"

void launch_record_write(struct supervisor *supervisor);
