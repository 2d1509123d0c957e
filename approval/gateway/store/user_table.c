#include "approval/gateway/store/user_table.h"

bool user_table_add(struct database *database, const char *name, const char *token_digest, unsigned roles)
{
    json_t *values = json_pack("{ss ss si}", "name", name, "digest", token_digest, "roles", (int)roles);

    database_run(database, "INSERT OR IGNORE INTO users VALUES (:name, :digest, :roles, now())",
                 json_incref(values));
    return database_number(
               database,
               "SELECT 1 FROM users WHERE name = :name AND token_digest = :digest AND roles = :roles",
               values) == 1;
}

bool user_table_set_roles(struct database *database, const char *name, unsigned roles)
{
    return database_run(database, "UPDATE users SET roles = :roles WHERE name = :name",
                        json_pack("{ss si}", "name", name, "roles", (int)roles));
}

bool user_table_remove(struct database *database, const char *name)
{
    return database_run(database, "DELETE FROM users WHERE name = :name", json_pack("{ss}", "name", name));
}

json_t *user_table_find_by_token(struct database *database, const char *token_digest)
{
    return database_row(database, "SELECT name, roles FROM users WHERE token_digest = :digest",
                        json_pack("{ss}", "digest", token_digest));
}

json_t *user_table_find(struct database *database, const char *name)
{
    return database_row(database, "SELECT name, roles FROM users WHERE name = :name",
                        json_pack("{ss}", "name", name));
}

json_t *user_table_list(struct database *database)
{
    return database_rows(database, "SELECT name, roles, " SQL_TIME("created_at") " FROM users ORDER BY name",
                         NULL);
}

bool user_table_has_any(struct database *database)
{
    return database_number(database, "SELECT 1 FROM users LIMIT 1", NULL) == 1;
}
