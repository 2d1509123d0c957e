/* The last records of a sandbox: what became of its git folders, and which of its files the host may run. */
#pragma once

#include "sandbox/supervisor/context.h"

/* Once all its processes have ended. */
void end_records_write(struct supervisor *supervisor, struct string_list git_notes);
