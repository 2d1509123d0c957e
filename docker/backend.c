#include "docker/backend.h"

#include "base/notice.h"
#include "docker/containers.h"
#include "docker/execute.h"
#include "docker/networks.h"
#include "docker/sweep.h"
#include "init/protocol.h"
#include "sandbox/host_ports.h"
#include "sandbox/proof.h"
#include "sandbox/spec_digest.h"
#include "system/programs.h"
#include "system/state_folder.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

/* The supervisor's loop waits for this. */
#define FREEZE_TIMEOUT_MS 10000

struct docker_sandbox {
    struct layout layout;
    struct proof holder;
    struct proof workload;
    bool has_started;
    bool is_paused;
    bool is_orderly; /* every container has ended as it should, and the engine has removed it */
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

static bool get_images(struct layout *layout, struct spec *spec, struct error *error)
{
    struct engine *engine = &layout->engine;
    struct image *sidecar = &layout->sidecar_image;
    bool is_own = spec->policy.proxy_image[0] == '\0';
    const char *programs = programs_digest(error);

    if (!programs)
        return false;
    struct child version = engine_ask_version(engine);
    layout->workload_image = image_look_up(engine, spec->image);
    *sidecar = image_look_up(engine, is_own ? image_own_name(programs) : spec->policy.proxy_image);
    if (!engine_read_version(&version, engine, error))
        return false;
    if (spec->on_check)
        spec->on_check(CHECK_HOLDS, arena_format("engine: Docker %s answers", engine->version));
    if (!image_get(&layout->workload_image, error) ||
        !(is_own ? image_make_sidecar(sidecar, error) : image_get(sidecar, error)))
        return false;
    if (!sidecar->is_sidecar)
        return error_add(error,
                         "the image %s is not a sidecar for this Postern: it lacks the label " LABEL
                         "channel=%d. Remove "
                         "proxy_image, and one is made for you",
                         sidecar->name, CHANNEL_VERSION);
    layout->init_image = sidecar->has_our_init ? *sidecar : image_look_up(engine, image_own_name(programs));
    if (!sidecar->has_our_init && !image_make_sidecar(&layout->init_image, error))
        return false;
    spec->has_old_sidecar = !sidecar->has_our_init;
    if (spec->has_old_sidecar && spec->inside.is_transparent && spec->on_check)
        spec->on_check(
            CHECK_NOTE,
            "transparent: only clients that use the proxy will work: proxy_image is of an older Postern");
    spec_digest_add_part(spec, "image", layout->workload_image.id);
    spec_digest_add_part(spec, "sidecar", is_own ? programs : sidecar->id);
    return true;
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
    sandbox->state.engine = engine_own_choice();
    layout->spec = spec;
    if (!check_options(spec, error) || !engine_find(&layout->engine, sandbox->state.engine, error) ||
        !get_images(layout, spec, error))
        return false;
    if (spec->policy.mode == POLICY_OPEN)
        notice(
            "warning: mode: open has no sidecar, so the sandbox can reach anything, and nothing is logged");

    /* Docker Desktop's resolver answers from 198.18.0.0/15. */
    spec->needs_synthetic_dns = layout->engine.is_desktop;
    spec->policy.synthetic_dns |= spec->needs_synthetic_dns;
    spec->sidecar_memory_mib = spec->policy.limits.memory_mib;

    if (!host_survey(&layout->host, &layout->engine, layout->init_image.id, error))
        return false;
    struct address_range synthetic = inside_range(&spec->inside.range);

    STRING_LIST_ADD(&layout->host.taken, arena_string(address_format_range(&synthetic).text));
    return check_mounts(layout, error);
}

static bool can_mount(const struct sandbox *sandbox, const char *path)
{
    const struct layout *layout = &((const struct docker_sandbox *)sandbox->backend_data)->layout;

    return host_path(&layout->host, path) != NULL;
}

static void attach(const struct layout *layout, struct proof *proof, const char *role)
{
    proof->child = engine_attach(&layout->engine, layout_name_of(layout, role), &proof->input);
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

    json_object_set_new(setup, "listen", json_sprintf("%s:%d", layout->sidecar_inner, SIDECAR_PORT));
    json_object_set_new(setup, "refuse", json_from_strings(layout->host.addresses));
    json_object_set_new(json_object_get(setup, "relay"), "host", json_string(layout->holder_address));
    for (size_t i = 0; i < ports->count; i++)
        backend_add_port(setup, arena_format("%s:%zu", layout->sidecar_outer, RELAY_FIRST_PORT + i),
                         ports->items[i].inside);
    if (sandbox->spec->has_metrics)
        json_object_set_new(setup, "metrics", json_sprintf("%s:%d", layout->sidecar_outer, METRICS_PORT));
    return setup;
}

static bool note_published(struct sandbox *sandbox, const struct layout *layout, struct error *error)
{
    for (size_t i = 0; i < sandbox->spec->settings.ports.count; i++) {
        struct string_list command = ENGINE_COMMAND("port", layout_name_of(layout, "sidecar"),
                                                    arena_format("%zu/tcp", RELAY_FIRST_PORT + i));
        struct child asking = engine_start(&layout->engine, command);
        const char *output = engine_finish(&asking, "tell where the port is published", error);

        if (!output)
            return false;
        struct slice lines = slice_of(output);
        backend_note_published(sandbox, host_ports_port_of(arena_copy(slice_cut(&lines, '\n'))));
    }
    return true;
}

/* The sidecar is on the outer network first, so that its default route leads out; older engines take one
 * network at a time. */
static bool create_sidecar(const struct layout *layout, struct error *error)
{
    struct child child = containers_create_sidecar(layout);

    if (!engine_finish(&child, "create the sidecar", error))
        return false;
    child = engine_start(&layout->engine,
                         ENGINE_COMMAND("network", "connect", "--ip", layout->sidecar_inner,
                                        layout_name_of(layout, "inner"), layout_name_of(layout, "sidecar")));
    return engine_finish(&child, "connect the sidecar", error) != NULL;
}

/* The other two have the holder's volume. It starts while they are made. */
static bool create_containers(struct sandbox *sandbox, struct error *error)
{
    struct docker_sandbox *docker = sandbox->backend_data;
    const struct layout *layout = &docker->layout;
    struct child creating = containers_create_holder(layout);

    if (!engine_finish(&creating, "create the sandbox's holder", error))
        return false;
    attach(layout, &docker->holder, "holder");
    creating = containers_create_workload(layout);
    bool has_sidecar = create_sidecar(layout, error);

    if (has_sidecar)
        sandbox->sidecar.child =
            engine_attach(&layout->engine, layout_name_of(layout, "sidecar"), &sandbox->sidecar.fd);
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

/* The workload's container starts beside the probe, but runs only init until both have reported. */
static bool start_with_sidecar(struct sandbox *sandbox, struct error *error)
{
    struct docker_sandbox *docker = sandbox->backend_data;
    struct layout *layout = &docker->layout;
    if (!networks_create(layout, error) || !create_containers(sandbox, error) ||
        !proof_await(&docker->holder, "pause", layout->spec->on_check, error))
        return false;
    attach(layout, &docker->workload, "workload");
    return begin_sidecar(sandbox, error) && finish_proof(layout, &docker->holder, error) &&
           note_published(sandbox, layout, error);
}

static bool start_open(struct docker_sandbox *docker, struct error *error)
{
    struct child creating = containers_create_holder(&docker->layout);

    if (!engine_finish(&creating, "create the sandbox's holder", error))
        return false;
    creating = containers_create_workload(&docker->layout);
    if (!engine_finish(&creating, "create the sandbox", error))
        return false;
    attach(&docker->layout, &docker->workload, "workload");
    return true;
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
    layout->engine.shared_lock = sandbox->alive_lock;

    bool is_created = layout->spec->policy.mode == POLICY_OPEN ? start_open(docker, error)
                                                               : start_with_sidecar(sandbox, error);
    bool is_waiting = is_created && proof_await(&docker->workload, "pause", layout->spec->on_check, error);
    if (is_waiting)
        containers_settle_workload(layout);

    docker->has_started = is_waiting && finish_proof(layout, &docker->workload, error);
    sandbox->init_socket = docker->workload.input;
    return docker->has_started;
}

static bool freeze(struct sandbox *sandbox, bool is_frozen, struct error *error)
{
    struct docker_sandbox *docker = sandbox->backend_data;
    const char *workload = layout_name_of(&docker->layout, "workload");
    struct child child =
        engine_start(&docker->layout.engine, ENGINE_COMMAND(is_frozen ? "pause" : "unpause", workload));

    docker->is_paused = is_frozen;
    return engine_finish_within(&child, FREEZE_TIMEOUT_MS,
                                is_frozen ? "freeze the sandbox" : "resume the sandbox", error) != NULL;
}

/* The holder goes last, so that its volume is free to go with it. */
static bool stop(struct sandbox *sandbox)
{
    struct docker_sandbox *docker = sandbox->backend_data;
    const struct layout *layout = &docker->layout;

    docker->is_orderly = docker->has_started && sandbox->sidecar.fd >= 0;
    if (!docker->has_started) {
        proof_dismiss(&docker->holder);
        proof_dismiss(&docker->workload);
    }
    if (docker->is_paused) /* it must not run again */
        engine_run(&layout->engine, ENGINE_COMMAND("kill", layout_name_of(layout, "workload")));
    sidecar_link_hang_up(&sandbox->sidecar);
    docker->is_orderly &= proof_finish(&docker->workload).status == 0;
    backend_end_sidecar(sandbox);
    docker->is_orderly &= proof_finish(&docker->holder).status == 0;

    /* Two empty networks are left, which are slow to remove. A launcher's container might not outlast that.
     */
    return docker->is_orderly && !layout->host.is_around_us;
}

static bool clear(struct sandbox *sandbox, struct error *error)
{
    const struct docker_sandbox *docker = sandbox->backend_data;

    if (docker->is_orderly && networks_remove(&docker->layout))
        return true;
    return sweep_instance(&docker->layout.engine, sandbox->state.instance, error);
}

static bool remove_remains(const struct sandbox_state *state, struct error *error)
{
    struct engine engine;

    return engine_find(&engine, state->engine, error) && sweep_instance(&engine, state->instance, error);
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
