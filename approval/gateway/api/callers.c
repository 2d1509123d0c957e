#include "approval/gateway/api/callers.h"

#include "approval/gateway/store/sandbox_table.h"
#include "approval/gateway/store/user_table.h"

#include <openssl/evp.h>
#include <stdio.h>

static bool is_token(struct slice shown, const char *token)
{
    return slice_equals_in_constant_time(slice_of(sha256_of(shown).text), sha256_of(slice_of(token)).text);
}

static bool has_password(struct slice encoded, const char *token)
{
    char decoded[2 * KIB] = "";

    if (encoded.length >= sizeof decoded ||
        EVP_DecodeBlock((uint8_t *)decoded, (const uint8_t *)encoded.data, (int)encoded.length) < 0)
        return false;
    return is_token(slice_tail(slice_of(decoded), ':'), token);
}

/* An address would not do: on the proxy's own machine, every user has it. */
static bool is_from_the_proxy(const struct http_head *head, const char *token)
{
    struct slice value;

    if (!token)
        return false;
    if (http_head_find(head, "x-postern-proxy-token", &value) == 1)
        return is_token(value, token);
    return http_head_find(head, "authorization", &value) == 1 &&
           slice_equals_nocase(slice_cut(&value, ' '), "basic") && has_password(slice_trim(value), token);
}

static unsigned roles_of_group(struct string_list group_roles, struct slice group)
{
    unsigned roles = 0;

    for (size_t i = 0; i < group_roles.count; i++) {
        struct slice entry = slice_of(group_roles.items[i]);
        struct slice role = slice_tail(entry, '=');

        if (slice_same(slice_first(entry, entry.length - role.length - 1), group))
            roles |= roles_named(role);
    }
    return roles;
}

static struct reply take_identity(struct api_request *call, const struct http_head *head)
{
    struct string_list group_roles = call->gateway->options->group_roles;
    struct slice name = slice_of("");
    size_t count = http_head_find(head, "x-forwarded-email", &name);

    if (count == 0)
        count = http_head_find(head, "x-forwarded-user", &name);
    if (count != 1 || !roles_is_user_name(name))
        return api_request_refuse(403, "forbidden",
                                  "the sign-in proxy must give one X-Forwarded-Email or X-Forwarded-User, of "
                                  "up to 64 letters, digits and ._-@+, and not \"operator\"");
    snprintf(call->caller.name, sizeof call->caller.name, "%.*s", SLICE_ARGS(name));
    call->caller.is_signed_in = true;
    call->caller.group_roles = roles_of_group(group_roles, slice_of("*"));
    for (const struct http_field *field = head->fields; field < head->fields + head->field_count; field++) {
        for (struct slice rest = field->value;
             rest.length > 0 && slice_equals_nocase(field->name, "x-forwarded-groups");)
            call->caller.group_roles |= roles_of_group(group_roles, slice_trim(slice_cut(&rest, ',')));
    }
    return (struct reply){0};
}

/* A token comes first, so that sidecars and commands can pass through the proxy too. */
struct reply callers_read_head(struct api_request *call, const struct http_head *head)
{
    struct slice token = slice_of("");

    if (http_head_find(head, "authorization", &token) == 1 &&
        slice_equals_nocase(slice_cut(&token, ' '), "bearer") && slice_trim(token).length > 0)
        call->token = sha256_of(slice_trim(token));
    else if (is_from_the_proxy(head, call->gateway->options->proxy_token))
        return take_identity(call, head);
    return (struct reply){0};
}

bool callers_identify(struct api_request *call)
{
    struct database *database = call->gateway->database;
    struct caller *caller = &call->caller;

    if (slice_equals_in_constant_time(slice_of(call->token.text),
                                      sha256_of(slice_of(call->gateway->options->token)).text)) {
        *caller = (struct caller){OPERATOR_NAME, ROLE_ADMIN};
        return true;
    }
    call->instance =
        caller->is_signed_in ? (struct request_id){""} : sandbox_table_find(database, call->token.text);
    if (call->instance.text[0])
        return true;
    json_t *user = caller->is_signed_in ? user_table_find(database, caller->name)
                                        : user_table_find_by_token(database, call->token.text);
    bool is_known = user || caller->is_signed_in;

    if (user)
        snprintf(caller->name, sizeof caller->name, "%s", json_text(user, "name"));
    caller->roles = caller->group_roles | (unsigned)json_number_at(user, "roles");
    json_decref(user);
    return is_known;
}
