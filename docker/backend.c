#include "docker/backend.h"

#include "base/notice.h"
#include "docker/client_process.h"
#include "docker/containers.h"
#include "docker/execute.h"
#include "docker/networks.h"
#include "docker/sweep.h"
#include "docker/workload_limits.h"
#include "init/protocol.h"
#include "sandbox/proof.h"
#include "sandbox/spec_digest.h"
#include "system/machine.h"
#include "system/programs.h"
#include "system/state_folder.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

/* The supervisor's loop waits for this. */
#define FREEZE_TIMEOUT_MS 10000

struct docker_sandbox {
    struct layout layout;
    struct proof keepalive;
    struct proof holder;
    struct proof workload;
    bool has_started;
    bool is_frozen;
};

static bool check_options(const struct spec *spec, struct error *error)
{
    if (spec->settings.has_tools)
        error_add(error, "--tools is for local sandboxes: a container has its image's tools");
    else if (spec->settings.permits[PERMIT_BROWSERS])
        error_add(
            error,
            "Docker's own filter refuses user namespaces, so \"browsers\" cannot be permitted: start the "
            "browser with --no-sandbox");
    else if (spec->policy.mode == POLICY_OPEN && policy_inspects(&spec->policy))
        error_add(error, "requests and secrets need the sidecar, and mode: open has none: use allowlist");
    else if (spec->policy.mode == POLICY_OPEN && (spec->settings.ports.count > 0 || spec->has_metrics))
        error_add(
            error,
            "--publish and --metrics need the sidecar, and mode: open has none: use allowlist or isolated");
    else
        return true;
    return false;
}

/* Our own image is looked for at once, on the guess that the engine has this machine's architecture. */
static bool get_own_image(const struct layout *layout, struct image *guess, const char **programs,
                          struct error *error)
{
    const char *architecture = layout->facts.architecture;

    if (strcmp(architecture, machine_describe()->machine) != 0) {
        image_forget(guess);
        if (!(*programs = programs_digest(architecture, error)))
            return false;
        *guess = image_look_up(&layout->engine, image_own_name(*programs));
    }
    return image_make_sidecar(guess, architecture, error);
}

static bool get_images(struct layout *layout, struct spec *spec, struct error *error)
{
    const struct engine *engine = &layout->engine;
    struct image *sidecar = &layout->sidecar_image;
    bool is_own = spec->policy.proxy_image[0] == '\0';
    const char *programs = programs_digest(NULL, error);

    if (!programs)
        return false;
    struct engine_call facts = engine_facts_ask(engine);

    layout->workload_image = image_look_up(engine, spec->image);
    *sidecar = image_look_up(engine, is_own ? image_own_name(programs) : spec->policy.proxy_image);
    if (!engine_facts_read(&facts, ENGINE_TIMEOUT_MS, &layout->facts, error))
        return false;
    if (!image_get(&layout->workload_image, error) ||
        !(is_own ? get_own_image(layout, sidecar, &programs, error) : image_get(sidecar, error)))
        return false;
    if (!sidecar->is_sidecar)
        return error_add(error,
                         "the image %s is not a sidecar for this Postern: it lacks the label " LABEL
                         "channel=%d. Remove proxy_image, and one is made for you",
                         sidecar->name, CHANNEL_VERSION);
    layout->init_image = sidecar->has_our_init ? *sidecar : image_look_up(engine, image_own_name(programs));
    if (!sidecar->has_our_init && !get_own_image(layout, &layout->init_image, &programs, error))
        return false;
    spec->has_old_sidecar = !sidecar->has_inside_link;
    if (spec->has_old_sidecar && spec->inside.is_transparent && spec->on_check)
        spec->on_check(
            CHECK_NOTE,
            "transparent: only clients that use the proxy will work: proxy_image is of an older Postern");
    spec_digest_add_part(spec, "image", layout->workload_image.id);
    spec_digest_add_part(spec, "sidecar", is_own ? programs : sidecar->id);
    return true;
}

/* Podman's API passes over the runtime that is asked for, and says nothing. */
static bool check_runtime(const struct layout *layout, struct error *error)
{
    const char *runtime = layout->spec->settings.runtime;

    if (!runtime || !layout->facts.is_podman || strcmp(runtime, layout->facts.default_runtime) == 0)
        return true;
    return error_add(error,
                     "Podman runs all of a sandbox's containers under its own runtime, %s, so it cannot use "
                     "%s: leave out --runtime, or use Docker",
                     layout->facts.default_runtime, runtime);
}

static bool check_mounts(const struct layout *layout, struct error *error)
{
    const struct mounts *mounts = &layout->spec->mounts;

    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];

        if (mount->access != MOUNT_TMPFS && !host_path(&layout->host, mount->source))
            return error_add(error,
                             "cannot mount %s: it exists only in the launcher's own container. Put it on a "
                             "volume or a bind mount",
                             mount->source);
    }
    if ((policy_inspects(&layout->spec->policy) || layout->spec->inside.host_ports.count > 0) &&
        !host_path(&layout->host, state_folder()))
        return error_add(error,
                         "requests, secrets and host ports need files in %s, which exists only in the "
                         "launcher's own container. Put it on a volume or a bind mount",
                         state_folder());
    return true;
}

static bool prepare(struct sandbox *sandbox, struct error *error)
{
    struct docker_sandbox *docker = arena_alloc(sizeof *docker);
    struct layout *layout = &docker->layout;
    struct spec *spec = sandbox->spec;

    sandbox->backend_data = docker;
    layout->spec = spec;
    if (!check_options(spec, error) || !engine_find(&layout->engine, error))
        return false;
    if (!get_images(layout, spec, error)) {
        image_forget(&layout->workload_image);
        image_forget(&layout->sidecar_image);
        return false;
    }
    sandbox->state.engine = layout->engine.choice;

    layout->user = workload_user_choose(spec, &layout->facts);
    if (layout->facts.remapped_root && layout->user.ids.uid == 0)
        notice("warning: the sandbox's root is this machine's, and not a remapped one, or it could not write "
               "your files");
    if (spec->policy.mode == POLICY_OPEN)
        notice(
            "warning: mode: open has no sidecar, so the sandbox can reach anything, and nothing is logged");

    /* Docker Desktop's resolver answers from 198.18.0.0/15. */
    spec->needs_synthetic_dns = layout->facts.is_desktop;
    spec->policy.synthetic_dns |= spec->needs_synthetic_dns;
    spec->sidecar_memory_mib = spec->policy.limits.memory_mib;

    if (!host_survey(&layout->host, &layout->engine, &layout->facts, layout->init_image.id, error))
        return false;
    struct address_range synthetic = inside_range(&spec->inside.range);

    STRING_LIST_ADD(&layout->host.taken, arena_string(address_format_range(&synthetic).text));
    return check_runtime(layout, error) && check_mounts(layout, error);
}

static bool can_mount(const struct sandbox *sandbox, const char *path)
{
    const struct layout *layout = &((const struct docker_sandbox *)sandbox->backend_data)->layout;

    return host_path(&layout->host, path) != NULL;
}

static void attach(const struct layout *layout, struct proof *proof, const char *role)
{
    proof->child = client_process_attach(&layout->engine, layout_name_of(layout, role), &proof->input);
    proof->report = proof->input;
}

static bool finish_proof(const struct layout *layout, struct proof *proof, struct error *error)
{
    proof_resume(proof);
    return proof_await(proof, "end", layout->spec->on_check, error);
}

static json_t *sidecar_setup(struct sandbox *sandbox, const struct layout *layout)
{
    const struct port_settings *ports = &sandbox->spec->settings.ports;
    json_t *setup = backend_sidecar_setup(sandbox);

    /* Rootless Podman forwards a port to either address, at random. The seal keeps the workload from these
     * ports. */
    const char *published_at = layout->facts.is_podman ? "0.0.0.0" : layout->sidecar_outer;

    json_object_set_new(setup, "listen", json_sprintf("%s:%d", layout->sidecar_inner, SIDECAR_PORT));
    json_object_set_new(setup, "refuse", json_from_strings(layout->host.addresses));
    json_object_set_new(json_object_get(setup, "relay"), "host", json_string(layout->holder_address));
    for (size_t i = 0; i < ports->count; i++)
        backend_add_port(setup, arena_format("%s:%zu", published_at, RELAY_FIRST_PORT + i),
                         ports->items[i].inside);
    if (sandbox->spec->has_metrics)
        json_object_set_new(setup, "metrics", json_sprintf("%s:%d", published_at, METRICS_PORT));
    return setup;
}

static bool note_published(struct sandbox *sandbox, const struct layout *layout, struct error *error)
{
    size_t count = sandbox->spec->settings.ports.count;
    const char *text =
        count == 0 ? ""
                   : engine_ask(&layout->engine,
                                arena_format("GET /containers/%s/json", layout_name_of(layout, "sidecar")),
                                NULL, "tell where the ports are published", error);
    json_t *sidecar = json_loads(text, 0, NULL);
    const json_t *ports = json_object_get(json_object_get(sidecar, "NetworkSettings"), "Ports");

    for (size_t i = 0; text && i < count; i++) {
        const json_t *bindings = json_object_get(ports, arena_format("%zu/tcp", RELAY_FIRST_PORT + i));

        backend_note_published(
            sandbox, (uint16_t)strtoul(json_text(json_array_get(bindings, 0), "HostPort"), NULL, 10));
    }
    json_decref(sidecar);
    return text != NULL;
}

/* The sidecar is on the outer network first, so that its default route leads out; older engines take one
 * network at a time. */
static bool create_sidecar(const struct layout *layout, struct error *error)
{
    struct engine_call creating = containers_create_sidecar(layout);

    return engine_finish(&creating, "create the sidecar", error) &&
           engine_ask(&layout->engine,
                      arena_format("POST /networks/%s/connect", layout_name_of(layout, "inner")),
                      json_pack("{ss s{s{ss}}}", "Container", layout_name_of(layout, "sidecar"),
                                "EndpointConfig", "IPAMConfig", "IPv4Address", layout->sidecar_inner),
                      "connect the sidecar", error);
}

static bool start_keepalive(struct docker_sandbox *docker, struct error *error)
{
    struct engine_call creating = containers_create_keepalive(&docker->layout);

    if (!engine_finish(&creating, "create the keepalive container", error))
        return false;
    attach(&docker->layout, &docker->keepalive, "keepalive");
    return true;
}

static bool create_holder(struct layout *layout, struct error *error)
{
    struct engine_call creating = containers_create_volume(layout);
    bool has_networks = layout->spec->policy.mode == POLICY_OPEN || networks_create(layout, error);

    if (!engine_finish(&creating, "create the sandbox's volume", error) || !has_networks)
        return false;
    creating = containers_create_holder(layout);
    return engine_finish(&creating, "create the sandbox's holder", error) != NULL;
}

/* The keepalive starts while the holder is made, and the holder while the other two are. */
static bool create_containers(struct sandbox *sandbox, struct error *error)
{
    struct docker_sandbox *docker = sandbox->backend_data;
    struct layout *layout = &docker->layout;
    bool has_keepalive = layout->facts.may_cut_off_a_start;

    if ((has_keepalive && !start_keepalive(docker, error)) || !create_holder(layout, error) ||
        (has_keepalive && !proof_await(&docker->keepalive, "pause", NULL, error)))
        return false;
    attach(layout, &docker->holder, "holder");
    struct engine_call creating = containers_create_workload(layout);
    bool has_sidecar = layout->spec->policy.mode == POLICY_OPEN || create_sidecar(layout, error);

    if (has_sidecar && layout->spec->policy.mode != POLICY_OPEN)
        sandbox->sidecar.child =
            client_process_attach(&layout->engine, layout_name_of(layout, "sidecar"), &sandbox->sidecar.fd);
    return engine_finish(&creating, "create the sandbox", error) && has_sidecar;
}

/* With an inside link, the holder pauses once before it serves the sidecar, and once after. */
static bool begin_sidecar(struct sandbox *sandbox, struct error *error)
{
    struct docker_sandbox *docker = sandbox->backend_data;
    bool has_link = spec_has_inside_link(sandbox->spec);

    if (has_link)
        proof_resume(&docker->holder);
    bool has_begun = sidecar_link_begin(&sandbox->sidecar, sidecar_setup(sandbox, &docker->layout), error);
    bool has_report = has_begun || poll(&(struct pollfd){docker->holder.report, POLLIN}, 1, 0) > 0;

    return (!has_link ||
            (has_report && proof_await(&docker->holder, "pause", sandbox->spec->on_check, error))) &&
           has_begun;
}

static bool prove_seal(struct docker_sandbox *docker, struct error *error)
{
    const struct engine_facts *facts = &docker->layout.facts;

    if (finish_proof(&docker->layout, &docker->holder, error))
        return true;
    if (facts->is_podman && !facts->is_rootless)
        error_add(error, "If the sidecar does not answer, the host's firewall may drop traffic on Podman's "
                         "internal bridge, as it does where Docker has set the FORWARD policy to DROP");
    return false;
}

/* The workload's container starts beside the sidecar, but runs only init until all have reported. */
static bool prove(struct sandbox *sandbox, struct error *error)
{
    struct docker_sandbox *docker = sandbox->backend_data;
    const struct layout *layout = &docker->layout;

    if (!proof_await(&docker->holder, "pause", layout->spec->on_check, error))
        return false;
    attach(layout, &docker->workload, "workload");
    if (!proof_await(&docker->workload, "pause", layout->spec->on_check, error)) {
        if (layout_has_gvisor(layout) && docker->workload.errors &&
            strstr(docker->workload.errors, "network"))
            error_add(error, INIT_GVISOR_CURE);
        return false;
    }
    proof_dismiss(&docker->keepalive);
    struct child settling = containers_settle_workload(layout);
    bool is_sealed = layout->spec->policy.mode == POLICY_OPEN ||
                     (begin_sidecar(sandbox, error) && prove_seal(docker, error) &&
                      note_published(sandbox, layout, error));

    child_finish(&settling, is_sealed ? ENGINE_TIMEOUT_MS : 0);
    return is_sealed && finish_proof(layout, &docker->workload, error);
}

static bool start(struct sandbox *sandbox, struct error *error)
{
    struct docker_sandbox *docker = sandbox->backend_data;
    struct layout *layout = &docker->layout;
    const char *owner = sweep_owner(error);

    if (!owner)
        return false;
    STRING_LIST_ADD(&layout->labels, arena_format(LABEL "owner=%s", owner),
                    arena_format(LABEL "sandbox=%s", sandbox->state.name),
                    arena_format(LABEL "instance=%s", sandbox->state.instance),
                    arena_format(LABEL "digest=%s", sandbox->state.digest));
    workload_limits_warn(layout);
    docker->has_started = create_containers(sandbox, error) && prove(sandbox, error);
    proof_finish(&docker->keepalive);
    sandbox->init_socket = docker->workload.input;
    return docker->has_started;
}

static bool freeze(struct sandbox *sandbox, bool is_frozen, struct error *error)
{
    struct docker_sandbox *docker = sandbox->backend_data;
    const struct layout *layout = &docker->layout;

    docker->is_frozen = is_frozen;
    if (!layout->facts.can_pause)
        return backend_freeze_by_signals(sandbox, is_frozen, error);
    struct engine_call call =
        engine_begin(&layout->engine,
                     arena_format("POST /containers/%s/%s", layout_name_of(layout, "workload"),
                                  is_frozen ? "pause" : "unpause"),
                     NULL);
    struct engine_answer answer = engine_await(&call, FREEZE_TIMEOUT_MS);

    return engine_is_success(answer) ||
           error_add(error, "%s could not %s the sandbox: %s", layout->engine.name,
                     is_frozen ? "freeze" : "resume", answer.text);
}

/* When it returns, no process of the sandbox is left. The engine may still be taking their containers apart.
 */
static bool stop(struct sandbox *sandbox)
{
    struct docker_sandbox *docker = sandbox->backend_data;
    const struct layout *layout = &docker->layout;
    bool is_orderly = docker->has_started && sandbox->sidecar.fd >= 0;

    if (docker->is_frozen && layout->facts.can_pause) { /* it must not run again */
        struct engine_call call =
            engine_begin(&layout->engine,
                         arena_format("POST /containers/%s/kill", layout_name_of(layout, "workload")), NULL);

        engine_await(&call, ENGINE_TIMEOUT_MS);
    }
    proof_dismiss(&docker->workload);
    sidecar_link_hang_up(&sandbox->sidecar);
    if (!docker->has_started)
        proof_dismiss(&docker->holder);
    is_orderly &= proof_finish(&docker->workload).status == 0;
    backend_end_sidecar(sandbox);

    /* The next sandbox may want the same ports. A launcher's container might not outlast the rest. */
    return is_orderly && sandbox->spec->settings.ports.count == 0 && !sandbox->spec->has_metrics &&
           !layout->host.is_around_us;
}

static bool clear(struct sandbox *sandbox, struct error *error)
{
    struct docker_sandbox *docker = sandbox->backend_data;

    proof_finish(&docker->holder);
    return sweep_instance(&docker->layout.engine, sandbox->state.instance, error);
}

static bool remove_remains(const struct sandbox_state *state, struct error *error)
{
    struct engine engine = engine_of(state->engine);

    return sweep_instance(&engine, state->instance, error);
}

const struct backend docker_backend = {
    .name = "docker",
    .prepare = prepare,

    .can_mount = can_mount,
    .start = start,
    .stop = stop,
    .clear = clear,
    .freeze = freeze,
    .execute = execute_in_docker,
    .remove_remains = remove_remains,
};
