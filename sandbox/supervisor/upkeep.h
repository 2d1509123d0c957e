/* Once a second, repairs what has gone wrong on the host: a failed write, or a removed file. */
#pragma once

#include "sandbox/supervisor/context.h"

void upkeep_start(struct supervisor *supervisor);

/* Does it now. */
void upkeep_run(struct supervisor *supervisor);
