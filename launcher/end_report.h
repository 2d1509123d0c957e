/* Tells the operator what a sandbox has left behind, from its last records. */
#pragma once

#include "sandbox/log/log_tail.h"
#include "sandbox/state.h"

/* Finishes the tail, which was opened before the sandbox ended. */
void end_report_from_log(struct log_tail *tail, const char *instance);

/* For a sandbox whose supervisor did not live to write them. */
void end_report_from_files(const struct sandbox_state *state);
