/* The queries on `traffic` and `grants_in_use`, which have what each sidecar's last summary said. */
#pragma once

#include "approval/gateway/store/database.h"

/* Counts a summary. False if the sandbox sends them faster than any sidecar does. */
bool traffic_table_admit(struct database *database, const char *instance);

/* `traffic` is the API's. Returns whether the use of a grant has changed. */
bool traffic_table_replace(struct database *database, const char *instance, const json_t *traffic);

/* Notes it as the latest. False if it was that already. */
bool traffic_table_take_batch(struct database *database, const char *instance, const char *batch_id);

void traffic_table_forget(struct database *database, const char *instance);
