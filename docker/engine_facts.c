#include "docker/engine_facts.h"

#include "docker/engine_choice.h"
#include "system/machine.h"

#include <string.h>

struct engine_call engine_facts_ask(const struct engine *engine)
{
    return engine_begin(engine, "GET /info", NULL);
}

static bool has_option(const json_t *info, const char *name)
{
    struct string_list options = json_to_strings(json_object_get(info, "SecurityOptions"));

    for (size_t i = 0; i < options.count; i++) {
        struct slice fields = slice_of(options.items[i]);

        if (slice_equals(slice_cut(&fields, ','), arena_format("name=%s", name)))
            return true;
    }
    return false;
}

/* The engine keeps a folder for each remapping, called UID.GID. */
static const char *remapped_root_of(const json_t *info)
{
    struct slice gid = slice_tail(slice_of(json_text(info, "DockerRootDir")), '/');
    struct slice uid = slice_cut(&gid, '.');

    return has_option(info, "userns") ? arena_format("%.*s:%.*s", SLICE_ARGS(uid), SLICE_ARGS(gid)) : NULL;
}

static bool is_true(const json_t *info, const char *key)
{
    return json_is_true(json_object_get(info, key));
}

static struct engine_facts facts_of(const json_t *info)
{
    bool is_podman = json_object_get(info, "BuildahVersion") != NULL;

    return (struct engine_facts){
        .name = is_podman ? "Podman" : "Docker",
        .version = arena_string(json_text(info, "ServerVersion")),
        .architecture = machine_architecture_as_uname(arena_string(json_text(info, "Architecture"))),
        .system = arena_string(json_text(info, "OperatingSystem")),
        .default_runtime = arena_string(json_text(info, "DefaultRuntime")),
        .cores = (unsigned)json_number_at(info, "NCPU"),
        .is_podman = is_podman,
        .is_desktop = strstr(json_text(info, "OperatingSystem"), "Docker Desktop") != NULL,
        .is_snap = slice_starts_with(slice_of(json_text(info, "DockerRootDir")), "/var/snap/"),
        .is_elsewhere = strcmp(json_text(info, "Name"), machine_describe()->nodename) != 0,
        .is_rootless = has_option(info, "rootless") || is_true(info, "Rootless"),
        .remapped_root = remapped_root_of(info),
        .has_selinux = has_option(info, "selinux"),
        .has_apparmor = has_option(info, "apparmor"),
        .cgroup_version = strcmp(json_text(info, "CgroupVersion"), "2") == 0 ? 2 : 1,
        .limits_memory = is_true(info, "MemoryLimit"),
        .limits_cpus = is_true(info, "CpuCfsQuota"),
        .limits_processes = is_true(info, "PidsLimit"),
    };
}

/* Podman answers Docker's question wrongly in cgroup version 2, and for a rootless user. */
static void ask_for_controllers(const struct engine *engine, struct engine_facts *facts)
{
    struct engine_call call = engine_begin(engine, "GET /v4.0.0/libpod/info", NULL);
    json_t *info = json_loads(engine_await(&call, ENGINE_TIMEOUT_MS).text, 0, NULL);
    struct string_list controllers =
        json_to_strings(json_object_get(json_object_get(info, "host"), "cgroupControllers"));

    facts->limits_memory = string_list_has(controllers, "memory");
    facts->limits_cpus = string_list_has(controllers, "cpu");
    facts->limits_processes = string_list_has(controllers, "pids");
    json_decref(info);
}

static const char *cure_for(const struct engine *engine, const char *cause)
{
    if (strcasestr(cause, "permission denied"))
        return "Ask to join the docker group, which is as good as root, or leave out the image";
    if (!engine->program)
        return "Install Docker or Podman, or leave out the image for a local sandbox";
    return "Start one, or leave out the image for a local sandbox";
}

bool engine_facts_read(struct engine_call *asking, int timeout_ms, struct engine_facts *facts,
                       struct error *error)
{
    const struct engine *engine = asking->engine;
    struct engine_answer answer = engine_await(asking, timeout_ms);
    json_t *info = engine_is_success(answer) ? json_loads(answer.text, 0, NULL) : NULL;
    bool has_systemd = strcmp(json_text(info, "CgroupDriver"), "systemd") == 0;

    *facts = facts_of(info);
    json_decref(info);
    if (!facts->version[0])
        return error_add(error, "no %s engine answers: %.500s%s %s", engine->name, answer.text,
                         answer.text[0] && strchr(".?", answer.text[strlen(answer.text) - 1]) ? "" : ".",
                         cure_for(engine, answer.text));

    /* Without root, cgroups come only from systemd, and only in version 2. */
    facts->can_pause = !facts->is_rootless || (has_systemd && facts->cgroup_version == 2);
    if (!facts->can_pause)
        facts->limits_memory = facts->limits_cpus = facts->limits_processes = false;
    else if (facts->is_podman && facts->cgroup_version == 2)
        ask_for_controllers(engine, facts);
    facts->may_cut_off_a_start =
        facts->is_podman && facts->is_rootless && strtoul(facts->version, NULL, 10) < 5;
    facts->is_elsewhere |= facts->is_desktop || !(engine_choice_socket(engine->choice) ||
                                                  engine_choice_needs_service(engine->choice));
    return true;
}
