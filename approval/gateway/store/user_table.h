/* The queries on `users`. Names differ in more than their case. */
#pragma once

#include "approval/gateway/store/database.h"

/* False if the name or the token is taken. A repeat changes nothing. */
bool user_table_add(struct database *database, const char *name, const char *token_digest, unsigned roles);

/* These two are false if there is no such user. */
bool user_table_set_roles(struct database *database, const char *name, unsigned roles);
bool user_table_remove(struct database *database, const char *name);

/* Both give `name` and `roles`, or NULL. */
json_t *user_table_find_by_token(struct database *database, const char *token_digest);
json_t *user_table_find(struct database *database, const char *name);

/* Each has `created_at` too. */
json_t *user_table_list(struct database *database);

bool user_table_has_any(struct database *database);
