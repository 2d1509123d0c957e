#include "sandbox/supervisor/reload.h"

#include <string.h>

#include "base/json.h"
#include "channel/channel.h"
#include "config/keys.h"
#include "config/policy_json.h"
#include "sandbox/secrets.h"
#include "system/path.h"

/* The supervisor's loop waits for this. */
#define SECRET_COMMAND_MS 10000

/* The sandbox's variables were set at its start. */
static bool has_a_new_placeholder(const struct secrets *fresh, const json_t *placeholders)
{
    for (size_t index = 0; index < fresh->count; index++) {
        const struct secret *secret = &fresh->items[index];
        const char *known = json_text(placeholders, secret->name);

        if (!known[0] || (secret->placeholder && strcmp(secret->placeholder, known) != 0))
            return true;
    }
    return false;
}

/* NULL if there is none. */
static const char *find_obstacle(const struct supervisor *supervisor, const struct policy *fresh,
                                 const json_t *request)
{
    const struct spec *spec = supervisor->sandbox->spec;

    const json_t *paths = json_object_get(request, "paths");
    if (spec->policy.mode == POLICY_OPEN || fresh->mode == POLICY_OPEN)
        return "mode: open has another network, so it needs `postern up --replace`";
    if (inside_find_change(&spec->inside, &fresh->inside))
        return arena_format("%s needs a new network in the sandbox, so it needs `postern up --replace`",
                            inside_find_change(&spec->inside, &fresh->inside));
    if (policy_inspects(fresh) && !spec->opens_tls)
        return "the sandbox was started without requests or secrets, so its clients trust no authority of "
               "its own. That needs `postern up --replace`";
    if (has_a_new_placeholder(&fresh->secrets, supervisor->placeholders))
        return "a new secret, or another placeholder, needs a new variable in the sandbox, so it needs "
               "`postern up --replace`";
    if (spec->image && (strcmp(fresh->proxy_image, spec->policy.proxy_image) != 0 ||
                        fresh->limits.memory_mib > spec->sidecar_memory_mib))
        return "another proxy_image, or more memory_mib, needs a new container, so it needs `postern up "
               "--replace`";
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_to_bytes(json_array_get(paths, i));

        if (mounts_expose(&spec->mounts, path))
            return arena_format("the sandbox can write that file, and may have: check %s, and keep it "
                                "outside the sandbox's mounts",
                                path_tidy(path));
    }
    return NULL;
}

/* A secret that was taken away can come back, as the sandbox still has its placeholder. */
static bool fetch_secrets(const struct supervisor *supervisor, struct secrets *fresh, struct error *error)
{
    for (size_t index = 0; index < fresh->count; index++) {
        struct secret *secret = &fresh->items[index];

        if (secret_set_placeholder(secret, slice_of(json_text(supervisor->placeholders, secret->name))))
            return error_add(error, "out of memory");
    }
    return secrets_fetch(fresh, supervisor->sandbox->spec, SECRET_COMMAND_MS, error) ||
           error_add(error, "nothing is reloaded");
}

static json_t *names_with_new_values(const struct secrets *old, const struct secrets *fresh)
{
    json_t *names = json_array();

    for (size_t index = 0; index < fresh->count; index++) {
        const struct secret *secret = &fresh->items[index];
        const struct secret *before = secrets_find(old, secret->name);

        if (before && strcmp(before->value, secret->value) != 0)
            json_array_append_new(names, json_string(secret->name));
    }
    return names;
}

static json_t *describe(const struct policy *policy)
{
    json_t *network = policy_json_write_with_defaults(policy);

    json_object_set_new(network, "the base policy's deny_domains",
                        ruleset_to_json(&policy->base.deny, SIZE_MAX));
    json_object_set_new(network, "the base policy's only_domains",
                        ruleset_to_json(&policy->base.only, SIZE_MAX));
    return network;
}

/* Leaves the old policy in `fresh`. */
static json_t *swap_policy(struct supervisor *supervisor, struct policy *fresh, const char *base_digest)
{
    struct spec *spec = supervisor->sandbox->spec;
    struct sandbox_state *state = &supervisor->sandbox->state;
    struct policy old = spec->policy;

    spec->policy = *fresh;
    *fresh = old;
    snprintf(spec->base_digest.text, sizeof spec->base_digest.text, "%s", base_digest);
    arena_release(supervisor->before_reloads); /* frees the last reload's digest */
    backend_note_policy(supervisor->sandbox);
    context_set_status(supervisor, state->status);
    gateway_link_follow_policy(&supervisor->gateway);
    return json_pack(
        "{so so so sb}", "new_secrets", names_with_new_values(&old.secrets, &spec->policy.secrets), "before",
        describe(&old), "after", describe(&spec->policy), "has_new_credentials",
        strcmp(old.upstream_proxy.authorization, spec->policy.upstream_proxy.authorization) != 0);
}

void reload_start(struct supervisor *supervisor)
{
    const struct secrets *secrets = &supervisor->sandbox->spec->policy.secrets;

    supervisor->before_reloads = arena_mark();
    supervisor->placeholders = json_object();
    for (size_t i = 0; i < secrets->count; i++)
        json_object_set_new(supervisor->placeholders, secrets->items[i].name,
                            json_string(secrets->items[i].placeholder));
}

json_t *reload_serve(struct supervisor *supervisor, const json_t *request, struct error *error)
{
    struct sandbox *sandbox = supervisor->sandbox;
    const struct spec *spec = sandbox->spec;
    struct policy fresh;
    json_t *result = NULL;

    if (!channel_read_policy(request, &fresh, error))
        return NULL;
    channel_read_sources(request, &fresh.secrets);
    fresh.synthetic_dns |= spec->needs_synthetic_dns;
    if (spec_allow_ssh(spec, &fresh, error) &&
        (!spec->gateway || gateway_endpoint_shield(spec->gateway, &fresh, error))) {
        const char *obstacle = find_obstacle(supervisor, &fresh, request);
        bool is_ready = !obstacle && fetch_secrets(supervisor, &fresh.secrets, error);

        if (is_ready && !sidecar_link_reload(&sandbox->sidecar, &fresh))
            obstacle = "the sidecar does not answer, so the sandbox is cut off";
        if (obstacle)
            error_add(error, "nothing is reloaded: %s", obstacle);
        else if (is_ready)
            result = swap_policy(supervisor, &fresh, json_text(request, "base_digest"));
    }
    keys_free_policy(&fresh);
    return result;
}
