#include "docker/deerflow/setup.h"

#include "audit/record.h"
#include "base/random_id.h"
#include "channel/channel.h"
#include "config/keys.h"
#include "program/message.h"

#include <unistd.h>

#define PREFIX "DEERFLOW_"
#define TOKEN_MAX 128

enum variable {
    MODE,
    RULES,
    RECORDS_DENIALS,
    SYNTHETIC_DNS,
    TARGET,
    TOKEN,
    VARIABLE_COUNT
};

static const char *const names[VARIABLE_COUNT] = {
    [MODE] = PREFIX "NETWORK_MODE",
    [RULES] = PREFIX "ALLOW_DOMAINS_JSON",
    [RECORDS_DENIALS] = PREFIX "RECORD_DENIALS",
    [SYNTHETIC_DNS] = PREFIX "ALLOW_SYNTHETIC_DNS",
    [TARGET] = PREFIX "SANDBOX_TARGET",
    [TOKEN] = PREFIX "RELAY_TOKEN",
};

static const char *value_of(enum variable variable)
{
    const char *value = getenv(names[variable]);

    return value ? value : "";
}

static bool is_set_to(enum variable variable, const char *value)
{
    return strcmp(value_of(variable), value) == 0;
}

/* A later DeerFlow may pass a restriction, which must not be dropped in silence. */
static bool are_all_known(void)
{
    for (char **entry = environ; *entry; entry++) {
        struct slice name = slice_first(slice_of(*entry), strcspn(*entry, "="));
        size_t known = 0;

        while (known < VARIABLE_COUNT && !slice_equals(name, names[known]))
            known++;
        if (known == VARIABLE_COUNT && slice_starts_with(name, PREFIX)) {
            message("%.*s is unknown, and may be a restriction: update Postern, and make the image again",
                    SLICE_ARGS(name));
            return false;
        }
    }
    return true;
}

static json_t *read_rules(void)
{
    json_t *rules = is_set_to(RULES, "") ? json_array() : json_loads(value_of(RULES), 0, NULL);
    bool is_sound = json_is_array(rules);

    for (size_t i = 0; i < json_array_size(rules); i++)
        is_sound &= json_is_string(json_array_get(rules, i));
    if (is_sound)
        return rules;
    message("%s must be a JSON array of names", names[RULES]);
    json_decref(rules);
    return NULL;
}

/* An empty secret admits nobody, and so does one that nobody knows. */
static json_t *read_relay(struct target *target)
{
    struct random_id unknown = random_id();
    const char *token = is_set_to(TOKEN, "") ? unknown.text : value_of(TOKEN);

    if (target_parse(slice_of(value_of(TARGET)), 0, target).reason || target->is_literal ||
        target->port == 0) {
        message("%s must be a container's name and a port, like sandbox:8080", names[TARGET]);
        return NULL;
    }
    json_t *relay =
        strlen(token) > TOKEN_MAX
            ? NULL
            : json_pack("{ss ss ss s[{ss si}]}", "header", "X-DeerFlow-Relay-Token", "token", token, "host",
                        target->host.text, "ports", "listen", "0.0.0.0:8080", "port", target->port);
    if (!relay)
        message("%s must be text of at most %d bytes", names[TOKEN], TOKEN_MAX);
    return relay;
}

static json_t *read_setup(const char *ech)
{
    struct target target;
    json_t *relay = are_all_known() ? read_relay(&target) : NULL;
    json_t *rules = relay ? read_rules() : NULL;

    if (!rules) {
        json_decref(relay);
        return NULL;
    }
    /* clang-format off */
    return json_pack("{ss si ss# ss ss s[] so sb sb sb sb s{ss so ss sb si}}",
        "type", "setup", "v", CHANNEL_VERSION,
        "name", target.host.text, (int)slice_first(hostname_slice(&target.host), SANDBOX_ID_MAX).length,
        "instance", random_id().text,
        "listen", "0.0.0.0:3128", "refuse", "relay", relay,
        "asks", is_set_to(RECORDS_DENIALS, "1"),
        "forgets_denials", true, "shows_uuids", true, "unprobed", true,
        "network",
            "mode", is_set_to(MODE, "allowlist") ? "allowlist" : "isolated",
            "allow_domains", rules,
            "ech", ech,
            "synthetic_dns", is_set_to(SYNTHETIC_DNS, "1"),
            "temporary_grant_ttl", POLICY_GRANT_TTL_MAX); /* each decision brings its own */
    /* clang-format on */
}

json_t *setup_from_environment(const char *ech)
{
    json_t *setup = read_setup(ech);
    struct policy policy;
    struct error error = {0};

    if (setup && channel_read_policy(setup, &policy, &error)) {
        keys_free_policy(&policy);
        return setup;
    }
    message_error(&error);
    json_decref(setup);
    return NULL;
}
