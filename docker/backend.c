#include "docker/backend.h"

#include "docker/containers.h"
#include "docker/execute.h"
#include "docker/networks.h"
#include "docker/sweep.h"
#include "init/protocol.h"
#include "program/message.h"
#include "sandbox/proof.h"
#include "system/programs.h"

#include <string.h>
#include <unistd.h>

static struct layout layout;
static struct proof holder;
static struct proof workload;
static bool has_started;
static bool is_paused;
static bool is_orderly; /* every container has ended as it should, and the engine has removed it */

static bool check_options(const struct spec *spec)
{
    if (spec->has_tools)
        message("--tools is for local sandboxes: a container has its image's tools");
    else if (spec->settings.permits[PERMIT_BROWSERS])
        message("Docker's own filter refuses user namespaces, so \"browsers\" cannot be permitted: start the "
                "browser with --no-sandbox");
    else if (spec->policy.mode == POLICY_OPEN && (spec->port_count > 0 || spec->has_metrics))
        message(
            "--publish and --metrics need the sidecar, and mode: open has none: use allowlist or isolated");
    else
        return true;
    return false;
}

static bool get_images(struct spec *spec)
{
    bool is_own = spec->policy.proxy_image[0] == '\0';
    const char *programs = programs_digest();

    if (!programs)
        return false;
    struct child version = engine_ask_version();
    layout.workload_image = image_look_up(spec->image);
    layout.sidecar_image = image_look_up(is_own ? image_own_name(programs) : spec->policy.proxy_image);
    if (!engine_read_version(&version, &layout.engine))
        return false;
    if (spec->shows_checks)
        proof_show(true, arena_format("engine: Docker %s answers", layout.engine.version));
    if (!image_get(&layout.workload_image) ||
        !(is_own ? image_make_sidecar(&layout.sidecar_image) : image_get(&layout.sidecar_image)))
        return false;
    if (!layout.sidecar_image.is_sidecar) {
        message("the image %s is not a sidecar for this Postern: it lacks the label " LABEL
                "channel=%d. Remove "
                "proxy_image, and one is made for you",
                layout.sidecar_image.name, CHANNEL_VERSION);
        return false;
    }
    spec_add_part(spec, "image", layout.workload_image.id);
    spec_add_part(spec, "sidecar", is_own ? programs : layout.sidecar_image.id);
    return true;
}

static bool prepare(struct spec *spec)
{
    layout.spec = spec;
    if (!check_options(spec) || !engine_find(NULL) || !get_images(spec))
        return false;
    if (spec->policy.mode == POLICY_OPEN)
        message(
            "warning: mode: open has no sidecar, so the sandbox can reach anything, and nothing is logged");

    /* Docker Desktop's resolver answers from 198.18.0.0/15. */
    spec->needs_synthetic_dns = layout.engine.is_desktop;
    spec->policy.synthetic_dns |= spec->needs_synthetic_dns;
    spec->sidecar_memory_mib = spec->policy.limits.memory_mib;
    if (spec->kept_home)
        mounts_append(&spec->mounts, (struct mount){spec->kept_home, SANDBOX_HOME, MOUNT_WRITABLE});
    if (!host_survey(&layout.host, &layout.engine, layout.sidecar_image.id))
        return false;
    for (size_t i = 0; i < spec->mounts.count; i++) {
        if (spec->mounts.items[i].access != MOUNT_TMPFS &&
            !host_path(&layout.host, spec->mounts.items[i].source))
            return false;
    }
    return true;
}

static void attach(struct proof *proof, const char *role)
{
    proof->child = engine_attach(layout_name_of(&layout, role), &proof->input);
    proof->report = proof->input;
}

static bool resume(struct proof *proof)
{
    proof_resume(proof);
    return proof_await(proof, "end", layout.spec->shows_checks);
}

static json_t *sidecar_setup(const struct sandbox *sandbox)
{
    const struct spec *spec = sandbox->spec;
    json_t *setup = sidecar_link_setup(spec, json_text(sandbox->record, "token"));

    json_object_set_new(setup, "listen",
                        json_string(arena_format("%s:%d", layout.sidecar_inner, SIDECAR_PORT)));
    for (size_t i = 0; i < layout.host.addresses.count; i++)
        json_array_append_new(json_object_get(setup, "refuse"), json_string(layout.host.addresses.items[i]));
    json_object_set_new(json_object_get(setup, "relay"), "host", json_string(layout.holder_address));
    for (size_t i = 0; i < spec->port_count; i++)
        sidecar_link_add_port(setup, arena_format("%s:%zu", layout.sidecar_outer, RELAY_FIRST_PORT + i),
                              spec->ports[i].inside);
    if (spec->has_metrics)
        json_object_set_new(setup, "metrics", json_sprintf("%s:%d", layout.sidecar_outer, METRICS_PORT));
    return setup;
}

static bool note_published(struct sandbox *sandbox)
{
    for (size_t i = 0; i < sandbox->spec->port_count; i++) {
        struct string_list argv = ENGINE_COMMAND("port", layout_name_of(&layout, "sidecar"),
                                                 arena_format("%zu/tcp", RELAY_FIRST_PORT + i));
        struct child asking = engine_start(argv, (struct string_list){0});
        const char *output = engine_finish(&asking, "tell where the port is published");

        if (!output)
            return false;
        struct slice lines = slice_of(output);
        uint16_t port = (uint16_t)strtoul(arena_copy(slice_tail(slice_cut(&lines, '\n'), ':')), NULL, 10);
        backend_note_published(sandbox, i, spec_outside_address(sandbox->spec, port).text);
    }
    return true;
}

/*
 * On the outer network first, so that its default route leads out; older engines take one network at a time.
 */
static bool create_guards(void)
{
    struct child sidecar = containers_create_sidecar(&layout);
    struct child creating_holder = containers_create_holder(&layout);
    bool has_sidecar = engine_finish(&sidecar, "create the sidecar");

    if (has_sidecar) {
        sidecar =
            engine_start(ENGINE_COMMAND("network", "connect", "--ip", layout.sidecar_inner,
                                        layout_name_of(&layout, "inner"), layout_name_of(&layout, "sidecar")),
                         (struct string_list){0});
    }
    bool has_holder = engine_finish(&creating_holder, "create the sandbox's holder");
    if (has_holder)
        attach(&holder, "holder");
    return has_sidecar && engine_finish(&sidecar, "connect the sidecar") && has_holder;
}

/* The workload's container starts beside the probe, but runs only init until both have reported. */
static bool start_guarded(struct sandbox *sandbox)
{
    struct sidecar_link *link = &sandbox->sidecar;

    if (!networks_create(&layout) || !create_guards())
        return false;
    link->child = engine_attach(layout_name_of(&layout, "sidecar"), &link->fd);
    struct child creating = containers_create_workload(&layout);
    if (!engine_finish(&creating, "create the sandbox") ||
        !proof_await(&holder, "pause", layout.spec->shows_checks))
        return false;
    attach(&workload, "workload");
    return sidecar_link_begin(link, sidecar_setup(sandbox)) && resume(&holder) && note_published(sandbox);
}

static bool start_open(void)
{
    struct child creating = containers_create_holder(&layout);

    if (!engine_finish(&creating, "create the sandbox's holder"))
        return false;
    creating = containers_create_workload(&layout);
    if (!engine_finish(&creating, "create the sandbox"))
        return false;
    attach(&workload, "workload");
    return true;
}

static bool start(struct sandbox *sandbox)
{
    const char *owner = sweep_owner();

    /* Removing the sandbox that this one replaces may have chosen another engine. */
    if (!owner || !engine_find(sandbox->record))
        return false;
    STRING_LIST_ADD(&layout.labels, arena_format(LABEL "owner=%s", owner),
                    arena_format(LABEL "sandbox=%s", json_text(sandbox->record, "name")),
                    arena_format(LABEL "instance=%s", json_text(sandbox->record, "instance")),
                    arena_format(LABEL "digest=%s", json_text(sandbox->record, "digest")));
    engine_share_lock(sandbox->alive_lock);
    has_started = (layout.spec->policy.mode == POLICY_OPEN ? start_open() : start_guarded(sandbox)) &&
                  proof_await(&workload, "pause", layout.spec->shows_checks) && resume(&workload);
    sandbox->lifeline = workload.report;
    return has_started;
}

static bool freeze(struct sandbox *sandbox, bool is_frozen)
{
    struct child child =
        engine_start(ENGINE_COMMAND(is_frozen ? "pause" : "unpause", layout_name_of(&layout, "workload")),
                     (struct string_list){0});

    (void)sandbox;
    is_paused = is_frozen;
    return engine_finish(&child, is_frozen ? "freeze the sandbox" : "resume the sandbox") != NULL;
}

/* The holder goes after the workload, so that its volume is free to go with it. */
static bool stop(struct sandbox *sandbox)
{
    is_orderly = has_started && sandbox->sidecar.fd >= 0;
    if (!has_started) {
        proof_dismiss(&holder);
        proof_dismiss(&workload);
    }
    if (is_paused)
        engine_run(ENGINE_COMMAND("kill", layout_name_of(&layout, "workload"))); /* it must not run again */
    sidecar_link_hang_up(&sandbox->sidecar);
    is_orderly &= proof_finish(&workload).status == 0;
    is_orderly &= proof_finish(&holder).status == 0;
    backend_end_sidecar(sandbox);

    /*
     * Two empty networks are left, which are slow to remove. A launcher's container might not outlast that.
     */
    return is_orderly && !layout.host.is_around_us;
}

static bool clear(struct sandbox *sandbox)
{
    return (is_orderly && networks_remove(&layout)) || sweep_instance(json_text(sandbox->record, "instance"));
}

static bool remove_remains(const json_t *record)
{
    return engine_find(record) && sweep_instance(json_text(record, "instance"));
}

const struct backend docker_backend = {
    .name = "docker",
    .prepare = prepare,
    .describe = engine_describe,
    .start = start,
    .stop = stop,
    .clear = clear,
    .freeze = freeze,
    .execute = execute_in_docker,
    .remove_remains = remove_remains,
};
