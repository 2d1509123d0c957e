#include "approval/client/base_fetch.h"

#include "approval/client/gateway_call.h"
#include "base/arena.h"
#include "base/json.h"

bool base_fetch(const struct gateway_endpoint *gateway, const union socket_address *dns_server,
                struct fetched_base *base, struct error *error)
{
    bool is_of_a_team = gateway_endpoint_has_team_token(gateway);
    struct gateway_call_result result = gateway_call_and_wait(
        gateway, (struct gateway_call_plan){"GET", "/v1/base-policy", .dns_server = dns_server});
    const json_t *text = json_object_get(result.body, "text");
    bool is_unreadable = strcmp(json_text(result.body, "error"), "base_policy") == 0;
    bool is_known = !result.failure[0] && (json_is_string(text) || json_is_null(text));

    *base = (struct fetched_base){arena_format("of %s", gateway->url)};
    if (is_known && json_is_string(text)) {
        base->text = slice_of(arena_string(json_string_value(text)));
        base->digest = arena_string(sha256_of(base->text).text);
    }
    if (json_text(result.body, "user")[0])
        base->user = arena_string(json_text(result.body, "user"));
    json_decref(result.body);
    return is_known || !(is_of_a_team || is_unreadable) ||
           error_add(error, "nothing starts without the base policy of %s, which cannot be had: %s",
                     gateway->url, result.failure[0] ? result.failure : "its answer is garbled");
}
