/* Counts what no honest tool does, and freezes the sandbox at its `freeze_after`. */
#pragma once

#include "sandbox/supervisor/context.h"

/* Takes any audit record, or NULL. */
void tripwire_note(struct supervisor *supervisor, const json_t *record);

struct freeze_explanation {
    char text[512];
};

/* For whoever meets the frozen sandbox. */
struct freeze_explanation tripwire_explain(const struct supervisor *supervisor);

/* The count starts again. It fails if the sandbox is not frozen. */
bool tripwire_resume(struct supervisor *supervisor, const char *by, struct error *error);

/* From the gateway. One for an earlier freeze is ignored. */
void tripwire_take_verdict(struct supervisor *supervisor, const json_t *verdict);
