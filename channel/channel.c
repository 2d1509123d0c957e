#include "channel/channel.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "config/keys.h"
#include "config/policy_json.h"

static json_t *write_secrets(const struct secrets *secrets)
{
    json_t *list = json_array();

    for (size_t i = 0; i < secrets->count; i++) {
        const struct secret *secret = &secrets->items[i];

        list = json_append_or_fail(list, json_pack("{ss ss* ss* so* sO*}", "name", secret->name, "value",
                                                   secret->value, "placeholder", secret->placeholder, "file",
                                                   secret->file ? json_from_bytes(secret->file) : NULL,
                                                   "command", secret->command));
    }
    return list;
}

/* The base rules go inside `network`, where a sidecar that does not know them refuses the policy. */
json_t *channel_write_policy(const struct policy *policy)
{
    json_t *network = policy_json_write(policy);

    if (!base_rules_are_empty(&policy->base) &&
        json_object_set_new(network, "base", base_rules_to_json(&policy->base)) != 0) {
        json_decref(network);
        return NULL;
    }
    return json_pack("{so ss so}", "network", network, "authorization", policy->upstream_proxy.authorization,
                     "secrets", write_secrets(&policy->secrets));
}

static bool read_network(json_t *network, struct policy *policy, struct error *error)
{
    json_t *base = json_incref(json_object_get(network, "base"));

    json_object_del(network, "base");
    bool is_read = policy_json_read(network, policy, error);
    if (is_read && base && !base_rules_from_json(base, &policy->base)) {
        keys_free_policy(policy);
        is_read = error_add(error, "the base policy's rules are malformed");
    }
    json_decref(base);
    return is_read;
}

bool channel_read_secret(const json_t *fields, struct secrets *secrets, struct error *error)
{
    struct secret *secret = secrets_find(secrets, json_text(fields, "name"));
    const char *fault = secret ? NULL : "the policy does not have it";

    if (!fault && json_object_get(fields, "value"))
        fault = secret_set_value(secret, slice_of(json_text(fields, "value")));
    if (!fault && json_object_get(fields, "placeholder"))
        fault = secret_set_placeholder(secret, slice_of(json_text(fields, "placeholder")));
    return !fault || error_add(error, "a secret cannot be used: %s", fault);
}

bool channel_read_policy(const json_t *message, struct policy *policy, struct error *error)
{
    const json_t *secrets = json_object_get(message, "secrets");

    if (!read_network(json_object_get(message, "network"), policy, error))
        return false;
    snprintf(policy->upstream_proxy.authorization, sizeof policy->upstream_proxy.authorization, "%s",
             json_text(message, "authorization"));
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        if (!channel_read_secret(json_array_get(secrets, i), &policy->secrets, error)) {
            keys_free_policy(policy);
            return false;
        }
    }
    return true;
}

void channel_read_sources(const json_t *message, struct secrets *secrets)
{
    const json_t *list = json_object_get(message, "secrets");

    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *fields = json_array_get(list, i);
        struct secret *secret = secrets_find(secrets, json_text(fields, "name"));

        if (json_object_get(fields, "file") && !secret->file)
            secret->file = strdup(json_to_bytes(json_object_get(fields, "file")));
        if (!secret->command)
            secret->command = json_incref(json_object_get(fields, "command"));
    }
}
