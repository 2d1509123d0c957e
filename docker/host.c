#include "docker/host.h"

#include "base/json.h"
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
    struct child_result result =
        engine_run(engine, ENGINE_COMMAND("container", "inspect", "--format", "{{json .Mounts}}", id));
    json_t *mounts = json_loads(result.output, 0, NULL);

    host->is_around_us = result.status == 0;
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        STRING_LIST_ADD(&host->shared, path_tidy(json_text(mount, "Destination")),
                        arena_copy(slice_of(json_text(mount, "Source"))));
    }
    json_decref(mounts);
}

/* On the engine's machine: in a container if that may be another than ours. */
static struct child_result run_survey(const struct host *host, const struct engine *engine,
                                      const char *sidecar_image)
{
    struct string_list argv = {0};

    if (host->is_around_us || engine->may_be_remote)
        return engine_run(engine, ENGINE_COMMAND("run", "--rm", "--network=host", "--cap-drop=ALL",
                                                 "--read-only", arena_format("--label=%srole=survey", LABEL),
                                                 "--entrypoint", INIT_PATH, sidecar_image, "survey"));
    STRING_LIST_ADD(&argv, programs_path("postern-init"), "survey");
    return child_run(argv, (const char *[]){NULL});
}

bool host_survey(struct host *host, const struct engine *engine, const char *sidecar_image,
                 struct error *error)
{
    *host = (struct host){0};
    read_own_mounts(host, engine);

    struct child_result result = run_survey(host, engine, sidecar_image);
    for (struct slice rest = slice_of(result.output); rest.length > 0;) {
        struct slice line = slice_cut(&rest, '\n');
        struct string_list *list =
            slice_equals(slice_cut(&line, ' '), "address") ? &host->addresses : &host->taken;
        STRING_LIST_ADD(list, arena_copy(line));
    }
    if (result.status != 0)
        error_add(error, "cannot list the host's addresses, which the sidecar must refuse: %s",
                  result.errors);
    return result.status == 0;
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
