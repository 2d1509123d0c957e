/* The queries on `freezes`. A sandbox has at most one. */
#pragma once

#include "approval/gateway/store/database.h"

/* `frozen` is the API's, or NULL for none. A repeat keeps its verdict. Returns whether anything changed. */
bool freeze_table_replace(struct database *database, const char *instance, const json_t *frozen);

/* Those of the connected sandboxes. */
json_t *freeze_table_list(struct database *database, const char *owner);

/* The instance that has this freeze, or "". */
struct request_id freeze_table_instance(struct database *database, const char *id);

/* Returns the freeze's instance; or "" if there is no such freeze, or it has a verdict already. */
struct request_id freeze_table_decide(struct database *database, const char *id, const char *verdict,
                                      const char *by);

/* Both give `freeze_id`, `verdict` and `decided_by`, or NULL. The second finds only a decided freeze. */
json_t *freeze_table_find(struct database *database, const char *id);
json_t *freeze_table_verdict(struct database *database, const char *instance);
