/* Counts what no honest tool does, and freezes the sandbox at its `freeze_after`. */
#pragma once

#include "sandbox/supervisor/context.h"

/* Takes any audit record, or NULL. */
void tripwire_note(struct supervisor *supervisor, const json_t *record);

/* For whoever meets the frozen sandbox. */
void tripwire_explain(const struct supervisor *supervisor, char words[VISIT_ANSWER_MAX]);

/* The count starts again. Returns whether it was frozen, and now runs. */
bool tripwire_resume(struct supervisor *supervisor, const char *by);

/* From the gateway. One for an earlier freeze is ignored. */
void tripwire_take_verdict(struct supervisor *supervisor, const json_t *verdict);
