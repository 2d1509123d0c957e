#include "docker/host.h"

#include "init/protocol.h"
#include "program/message.h"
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
static void read_own_mounts(struct host *host)
{
    const char *id = own_container();

    if (!id)
        return;
    struct child_result result =
        engine_run(ENGINE_COMMAND("container", "inspect", "--format", "{{json .Mounts}}", id));
    json_t *mounts = json_loads(result.output, 0, NULL);

    host->is_around_us = result.status == 0;
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        STRING_LIST_ADD(&host->shared, path_tidy(json_text(mount, "Destination")),
                        arena_copy(slice_of(json_text(mount, "Source"))));
    }
    json_decref(mounts);
}

bool host_survey(struct host *host, const struct engine *engine, const char *sidecar_image)
{
    struct string_list argv = {0};

    *host = (struct host){0};
    read_own_mounts(host);
    if (host->is_around_us || engine->may_be_remote)
        argv = ENGINE_COMMAND("run", "--rm", "--network=host", "--cap-drop=ALL", "--read-only",
                              arena_format("--label=%srole=survey", LABEL), "--entrypoint", INIT_PATH,
                              sidecar_image, "survey");
    else
        STRING_LIST_ADD(&argv, programs_find("postern-init"), "survey");

    struct child_result result = engine_run(argv);
    for (struct slice rest = slice_of(result.output); rest.length > 0;) {
        struct slice line = slice_cut(&rest, '\n');
        struct string_list *list =
            slice_equals(slice_cut(&line, ' '), "address") ? &host->addresses : &host->taken;
        STRING_LIST_ADD(list, arena_copy(line));
    }
    if (result.status != 0)
        message("cannot list the host's addresses, which the sidecar must refuse: %s", result.errors);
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
    if (deepest && deepest[1][0] == '/')
        return path_moved(path, deepest[0], deepest[1]);
    message(
        "cannot mount %s: it exists only in the launcher's own container. Put it on a volume or a bind mount",
        path);
    return NULL;
}
