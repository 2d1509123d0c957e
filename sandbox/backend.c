#include "sandbox/backend.h"

#include "base/notice.h"
#include "init/protocol.h"
#include "sandbox/spec_digest.h"
#include <errno.h>
#include <sys/socket.h>

void backend_note_policy(struct sandbox *sandbox)
{
    const struct policy *policy = &sandbox->spec->policy;
    struct sandbox_state *state = &sandbox->state;

    state->parts = spec_digest_parts(sandbox->spec);
    state->digest = spec_digest_of(state->parts);
    state->mode = policy->mode;
    state->is_learning = policy_learns(policy);
    state->has_upstream_proxy = policy->upstream_proxy.port != 0;
}

json_t *backend_sidecar_setup(struct sandbox *sandbox)
{
    const struct spec *spec = sandbox->spec;
    json_t *setup = json_pack("{ss si ss ss sb s[]}", "type", "setup", "v", CHANNEL_VERSION, "name",
                              spec->identity.sandbox, "instance", spec->identity.instance.text, "asks",
                              spec->asks, "refuse");

    json_object_update_new(setup, channel_write_policy(&spec->policy));
    json_object_update_new(setup, sandbox->tls_setup);
    sandbox->tls_setup = NULL;
    if (spec->settings.ports.count > 0)
        json_object_set_new(
            setup, "relay",
            json_pack("{ss ss s[]}", "token", sandbox->state.token, "site", spec_site(spec), "ports"));
    if (spec_has_inside_link(spec))
        json_object_set_new(setup, "inside", json_true());
    return setup;
}

void backend_add_port(json_t *setup, const char *listen, uint16_t inside)
{
    json_array_append_new(json_object_get(json_object_get(setup, "relay"), "ports"),
                          json_pack("{ss si}", "listen", listen, "port", inside));
}

/* A browser takes each name under .localhost for 127.0.0.1 and ::1, without asking anyone. */
static const char *link_to(const struct sandbox *sandbox, uint16_t port)
{
    const struct spec *spec = sandbox->spec;
    const char *address = arena_string(spec_outside_address(spec, port).text);
    bool is_localhost = socket_address_is_everywhere(&spec->publish_address) ||
                        slice_starts_with(slice_of(address), "127.0.0.1:") ||
                        slice_starts_with(slice_of(address), "[::1]:");

    if (spec->has_old_sidecar)
        return NULL;
    return arena_format("http://%s/?" RELAY_LINK_PARAMETER "%s",
                        is_localhost ? arena_format(RELAY_LINK_PREFIX "%s:%u", spec_site(spec), port)
                                     : address,
                        sandbox->state.token);
}

void backend_note_published(struct sandbox *sandbox, uint16_t port)
{
    size_t index = sandbox->state.published_count++;

    sandbox->state.published[index] = (struct published_url){
        sandbox->spec->settings.ports.items[index].inside,
        arena_format("http://%s", spec_outside_address(sandbox->spec, port).text), link_to(sandbox, port)};
}

bool backend_freeze_by_signals(struct sandbox *sandbox, bool is_frozen, struct error *error)
{
    const char line[] = {is_frozen ? INIT_REQUEST_FREEZE : INIT_REQUEST_THAW, '\n'};

    return send(sandbox->init_socket, line, sizeof line, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof line ||
           error_add(error, "cannot reach the sandbox's init: %s", strerror(errno));
}

void backend_end_sidecar(struct sandbox *sandbox)
{
    bool was_running = sandbox->sidecar.filter.has_started && sandbox->sidecar.fd >= 0;
    struct child_result result = sidecar_link_end(&sandbox->sidecar);

    if (was_running && (result.status != 0 || sandbox->sidecar.has_misbehaved) && result.errors[0])
        notice("the sidecar ended with status %d: %s", result.status, result.errors);
}
