#include "docker/host.h"

#include "base/json.h"
#include "docker/client_process.h"
#include "init/protocol.h"
#include "system/path.h"
#include "system/programs.h"

#include <stdio.h>
#include <string.h>

#define CONTAINER_ID_LENGTH 64

/* An engine mounts .../ID/hostname on /etc/hostname, which gives the ID away under any cgroup version. */
static const char *own_container(void)
{
    FILE *table = fopen("/proc/self/mountinfo", "re");
    const char *id = NULL;
    char line[8 * KIB];

    while (table && fgets(line, sizeof line, table)) {
        const char *end = strstr(line, "/hostname /etc/hostname ");
        struct slice folder =
            end ? slice_tail((struct slice){line, (size_t)(end - line)}, '/') : slice_of("");
        if (folder.length == CONTAINER_ID_LENGTH && slice_span(folder, "0123456789abcdef") == folder.length)
            id = arena_copy(folder);
    }
    if (table)
        fclose(table);
    return id;
}

/* An engine that does not know our container runs inside it, and sees our paths. */
static void read_own_mounts(struct host *host, const struct engine *engine)
{
    const char *id = own_container();

    if (!id)
        return;
    struct engine_call call = engine_begin(engine, arena_format("GET /containers/%s/json", id), NULL);
    struct engine_answer answer = engine_await(&call, ENGINE_TIMEOUT_MS);
    json_t *container = json_loads(answer.text, 0, NULL);
    const json_t *mounts = json_object_get(container, "Mounts");

    host->is_around_us = engine_is_success(answer);
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        STRING_LIST_ADD(&host->shared, path_tidy(json_text(mount, "Destination")),
                        arena_copy(slice_of(json_text(mount, "Source"))));
    }
    json_decref(container);
}

static struct child_result survey_here(void)
{
    struct string_list argv = {0};

    STRING_LIST_ADD(&argv, programs_path("postern-init"), "survey");
    return child_run(argv, (const char *[]){NULL});
}

static struct child_result survey_in_container(const struct engine *engine, const char *image)
{
    struct error error = {0};
    json_t *settings = json_pack(
        "{ss s[s] s[s] s{ss} s{s[s]} s{sb sb ss ss s[s]}}", "Image", image, "Entrypoint", INIT_PATH, "Cmd",
        "survey", "Labels", LABEL "role", "survey", "Healthcheck", "Test", "NONE", "HostConfig", "AutoRemove",
        true, "ReadonlyRootfs", true, "NetworkMode", "host", "UsernsMode", "host", "CapDrop", "ALL");
    const char *created =
        engine_ask(engine, "POST /containers/create", settings, "create a container", &error);
    struct child_result result = {EXIT_POSTERN_FAILED, "", arena_string(error_cause(&error).text)};

    error_clear(&error);
    if (created) {
        struct child child = client_process_run(engine, engine_escape(engine_member(created, "Id")));

        result = child_finish(&child, ENGINE_TIMEOUT_MS);
    }
    return result;
}

bool host_survey(struct host *host, const struct engine *engine, const struct engine_facts *facts,
                 const char *init_image, struct error *error)
{
    *host = (struct host){0};
    read_own_mounts(host, engine);

    /* A rootless engine's containers never see the machine's own network. */
    bool needs_container = host->is_around_us || facts->is_elsewhere;
    struct child_result result = needs_container ? survey_in_container(engine, init_image) : survey_here();

    for (struct slice rest = slice_of(result.output); rest.length > 0;) {
        struct slice line = slice_cut(&rest, '\n');
        struct string_list *list =
            slice_equals(slice_cut(&line, ' '), "address") ? &host->addresses : &host->taken;
        STRING_LIST_ADD(list, arena_copy(line));
    }
    return (result.status == 0 && host->addresses.count > 0) ||
           error_add(error, "cannot list the host's addresses, which the sidecar must refuse: %s",
                     result.errors);
}

const char *host_path(const struct host *host, const char *path)
{
    const char *const *deepest = NULL;

    if (!host->is_around_us)
        return path;
    for (size_t i = 0; i < host->shared.count; i += 2) {
        const char *const *pair = &host->shared.items[i];
        if (path_is_within(path, pair[0]) && (!deepest || path_is_within(pair[0], deepest[0])))
            deepest = pair;
    }
    return deepest && deepest[1][0] == '/' ? path_moved(path, deepest[0], deepest[1]) : NULL;
}
