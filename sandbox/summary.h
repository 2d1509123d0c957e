/* After a command: which connections were refused or failed, why, and what would allow each. */
#pragma once

#include "common/lines.h"

/* Where the sandbox's log ends now. */
off_t summary_position(const json_t *record);

/* For the records from that position on. `lasts` is whether the sandbox does. Silent if all went through. */
void summary_print(const json_t *record, off_t position, bool lasts);
