#include "approval/client/gateway_endpoint.h"
#include "approval/gateway/api/handlers.h"
#include "approval/gateway/store/sandbox_table.h"
#include "approval/gateway/store/user_table.h"

#define TOKEN_MIN 32
#define BAD_NAME "a user's name is up to 64 letters, digits and ._-@+, and not \"operator\""

struct reply users_list(struct api_request *call)
{
    json_t *users = user_table_list(call->gateway->database);

    for (size_t i = 0; i < json_array_size(users); i++) {
        json_t *user = json_array_get(users, i);

        json_object_set_new(user, "roles", roles_to_json((unsigned)json_number_at(user, "roles")));
    }
    return api_request_answer(json_pack("{so}", "users", users));
}

/* 0 if there is none, or one is unknown. */
static unsigned read_roles(const json_t *words)
{
    unsigned roles = 0;

    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));

        if (!word || !roles_named(slice_of(word)))
            return 0;
        roles |= roles_named(slice_of(word));
    }
    return roles;
}

static bool read_name(const struct api_request *call, char name[USER_NAME_MAX + 1])
{
    return slice_percent_decode(slice_of(call->path_id), name, USER_NAME_MAX + 1) &&
           roles_is_user_name(slice_of(name));
}

static struct reply answer_with_user(struct api_request *call, const char *name, unsigned roles)
{
    call->gateway->has_changed = true;
    return api_request_answer(json_pack("{ss so}", "name", name, "roles", roles_to_json(roles)));
}

struct reply users_add(struct api_request *call)
{
    struct database *database = call->gateway->database;
    struct slice token = slice_of(json_text(call->body, "token"));
    unsigned roles = read_roles(json_object_get(call->body, "roles"));
    struct digest digest = sha256_of(token);
    char name[USER_NAME_MAX + 1];

    if (!read_name(call, name))
        return api_request_invalid(BAD_NAME);
    if (!roles)
        return api_request_invalid("roles must list one or more of " ROLES_HINT);
    if (!json_object_get(call->body, "token"))
        return user_table_set_roles(database, name, roles)
                   ? answer_with_user(call, name, roles)
                   : api_request_refuse(404, "not_found", "there is no user %s", name);
    if (token.length < TOKEN_MIN || token.length > GATEWAY_TOKEN_MAX ||
        slice_span(token, GATEWAY_TOKEN_ALPHABET) < token.length ||
        !slice_starts_with(token, GATEWAY_TEAM_TOKEN_PREFIX))
        return api_request_invalid(
            "token must be one word of 32 to 512 characters that starts with " GATEWAY_TEAM_TOKEN_PREFIX);
    if (sandbox_table_find(database, digest.text).text[0] ||
        !user_table_add(database, name, digest.text, roles))
        return api_request_refuse(
            409, "conflict",
            "there is a user %s already, or the token is taken. `postern user set` changes roles", name);
    return answer_with_user(call, name, roles);
}

/* Their sidecars' tokens end too, and with those their grants. */
struct reply users_remove(struct api_request *call)
{
    struct gateway *gateway = call->gateway;
    char name[USER_NAME_MAX + 1];

    if (!read_name(call, name))
        return api_request_invalid(BAD_NAME);
    if (!user_table_remove(gateway->database, name))
        return api_request_refuse(404, "not_found", "there is no user %s", name);
    json_t *sandboxes = sandbox_table_list_owned(gateway->database, name);
    for (size_t i = 0; i < json_array_size(sandboxes); i++) {
        const char *instance = json_text(json_array_get(sandboxes, i), "instance");

        sandbox_table_end(gateway->database, instance);
        gateway_state_notify(gateway, instance);
    }
    json_decref(sandboxes);
    gateway->has_changed = true;
    return api_request_answer(json_pack("{ss}", "name", name));
}
