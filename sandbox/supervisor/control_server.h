/* Answers the control socket. */
#pragma once

#include "sandbox/supervisor/context.h"

void callers_on_connection(uv_poll_t *poll, int status, int events);

/* Answers those that wait for a sync up to this one. */
void callers_answer_syncs(struct supervisor *supervisor, uint64_t through, bool is_done);

/* Tells those who are running a command. `kind` is one of the notices. */
void callers_tell(struct supervisor *supervisor, enum control_answer kind, const char *words);

void callers_dismiss(struct supervisor *supervisor);
