#include "sandbox/supervisor/reload.h"

#include <string.h>

#include "base/json.h"
#include "channel/channel.h"
#include "config/keys.h"
#include "config/policy_json.h"

/* NULL if there is none. */
static const char *find_obstacle(const struct supervisor *supervisor, const struct policy *fresh,
                                 const char *path)
{
    const struct spec *spec = supervisor->sandbox->spec;

    if (guard_watch_find_lost(&supervisor->guards))
        return "a file that is read-only in the sandbox was replaced on the host, which ends the sandbox. "
               "Keep the policy file outside its mounts";
    if (spec->policy.mode == POLICY_OPEN || fresh->mode == POLICY_OPEN)
        return "mode: open has another network, so it needs `postern up --replace`";
    if (spec->image && (strcmp(fresh->proxy_image, spec->policy.proxy_image) != 0 ||
                        fresh->limits.memory_mib > spec->sidecar_memory_mib))
        return "another proxy_image, or more memory_mib, needs a new container, so it needs `postern up "
               "--replace`";
    if (path[0] && mounts_expose(&spec->mounts, path))
        return "the sandbox can write that file, and may have: check it, and keep it outside the sandbox's "
               "mounts";
    return NULL;
}

/* Leaves the old policy in `fresh`. */
static json_t *swap_policy(struct supervisor *supervisor, struct policy *fresh)
{
    struct spec *spec = supervisor->sandbox->spec;
    struct sandbox_state *state = &supervisor->sandbox->state;
    struct policy old = spec->policy;

    spec->policy = *fresh;
    *fresh = old;
    arena_release(supervisor->before_reloads); /* frees the last reload's digest */
    backend_note_policy(supervisor->sandbox);
    context_set_status(supervisor, state->status);
    gateway_link_follow_policy(&supervisor->gateway);
    return json_pack("{so so sb}", "before", policy_json_write_with_defaults(&old), "after",
                     policy_json_write_with_defaults(&spec->policy), "has_new_credentials",
                     strcmp(old.upstream_proxy.authorization, spec->policy.upstream_proxy.authorization) !=
                         0);
}

json_t *reload_serve(struct supervisor *supervisor, const json_t *request, struct error *error)
{
    struct sandbox *sandbox = supervisor->sandbox;
    const struct spec *spec = sandbox->spec;
    struct policy fresh;
    json_t *result = NULL;

    if (!channel_read_policy(request, &fresh, error))
        return NULL;
    fresh.synthetic_dns |= spec->needs_synthetic_dns;
    if (!spec->gateway || gateway_endpoint_shield(spec->gateway, &fresh, error)) {
        const char *obstacle =
            find_obstacle(supervisor, &fresh, json_to_bytes(json_object_get(request, "path")));

        if (!obstacle && !sidecar_link_reload(&sandbox->sidecar, &fresh))
            obstacle = "the sidecar does not answer, so the sandbox is cut off";
        if (obstacle)
            error_add(error, "nothing is reloaded: %s", obstacle);
        else
            result = swap_policy(supervisor, &fresh);
    }
    keys_free_policy(&fresh);
    return result;
}
