/*
 * The queries on `clock`, which ties the stored times to the time since boot. Sidecars count a grant's time
 * on such a clock, so the gateway must not be misled by a wall clock that was set since its last start.
 */
#pragma once

#include "approval/gateway/store/database.h"

/*
 * Comes before any other use of the stored times. Within one boot it moves them as far as the wall clock has
 * jumped. After another boot nothing says how much time has passed, so it ends the temporary grants.
 */
void clock_table_resume(struct database *database);

/* Notes the time if a grant has expired since the last note, so that the next boot knows of the expiry. */
void clock_table_advance(struct database *database);
