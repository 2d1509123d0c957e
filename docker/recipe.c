#include "docker/recipe.h"

#include "channel/channel.h"
#include "init/protocol.h"
#include "system/programs.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define USER arena_format("USER %d:%d", CONTAINER_USER, CONTAINER_USER)
#define HEALTHCHECK(command) arena_format("HEALTHCHECK --interval=10s --timeout=5s CMD %s", command)

/* A new volume that is mounted there belongs to the image's user. */
#define SHARED_FOLDER \
    { \
        "/shared", 0700, .is_the_users = true \
    }

/* Init cannot be read, so the kernel lets nothing trace it, even before it has loaded its filter. */
struct recipe recipe_for_sidecar(void)
{
    struct recipe recipe = {"postern-sidecar",
                            {{RECIPE_SIDECAR_PATH, 0555, "postern-proxy"},
                             {INIT_FOLDER, 0755},
                             {NODE_HOOK_PATH, 0444, .content = NODE_HOOK_TEXT},
                             {INIT_ALIAS, 0777, .link = INIT_PATH},
                             {INIT_PATH, 0111, "postern-init"},
                             SHARED_FOLDER}};

    STRING_LIST_ADD(
        &recipe.instructions,
        arena_format("LABEL " LABEL "channel=%d " LABEL "init=%d", CHANNEL_VERSION, INIT_PROTOCOL_VERSION),
        USER, "ENV POSTERN_LISTEN=0.0.0.0:3128 POSTERN_METRICS=127.0.0.1:3129",
        HEALTHCHECK("[\"" RECIPE_SIDECAR_PATH "\", \"--health\"]"),
        arena_format("ENTRYPOINT [\"%s\"]", RECIPE_SIDECAR_PATH));
    return recipe;
}

struct recipe recipe_for_gateway(void)
{
    struct recipe recipe = {
        "postern-gateway",
        {{"/postern", 0555, "postern"}, {"/state", 0700, .is_the_users = true}, SHARED_FOLDER}};

    STRING_LIST_ADD(&recipe.instructions, USER, "ENV HOME=/state XDG_STATE_HOME=/state",
                    HEALTHCHECK("[\"/postern\", \"approvals\", \"--json\"]"), "ENTRYPOINT [\"/postern\"]",
                    "CMD [\"gateway\", \"--listen\", \"0.0.0.0:7070\"]");
    return recipe;
}

struct recipe recipe_for_deerflow(const char *ech)
{
    struct recipe recipe = {"postern-deerflow",
                            {{RECIPE_SIDECAR_PATH, 0555, "postern-proxy"},
                             {"/postern-deerflow", 0555, "postern-deerflow"},
                             {"/usr/local/bin/python", 0777, .link = "/postern-deerflow"},
                             {"/tmp", 01777}}};

    STRING_LIST_ADD(&recipe.instructions, USER,
                    arena_format("ENTRYPOINT [\"/postern-deerflow\", \"--ech\", \"%s\"]", ech));
    return recipe;
}

static bool add_libraries(int archive, const char *program, struct string_list *added)
{
    struct string_list libraries = programs_libraries(program);

    for (size_t i = 0; i < libraries.count; i++) {
        if (string_list_has(*added, libraries.items[i]))
            continue;
        STRING_LIST_ADD(added, libraries.items[i]);
        if (!archive_add(archive, (struct archive_entry){libraries.items[i], 0555, libraries.items[i]}))
            return false;
    }
    return true;
}

bool recipe_write(const struct recipe *recipe, int archive, struct error *error)
{
    struct string_list libraries = {0};
    bool is_written = true;

    for (size_t i = 0; is_written && recipe->entries[i].path; i++) {
        struct archive_entry entry = recipe->entries[i];
        if (entry.source && !(entry.source = programs_find(entry.source, error)))
            return false;
        is_written = archive_add(archive, entry) &&
                     (!entry.source || add_libraries(archive, entry.source, &libraries));
    }
    if (is_written && archive_finish(archive))
        return true;
    return error_add(error, "cannot pack the image: %s", strerror(errno));
}

bool recipe_import(const struct recipe *recipe, const struct engine *engine, const char *name,
                   struct error *error)
{
    const int fds[] = {memfd_create("image", MFD_CLOEXEC), CHILD_CAPTURED, CHILD_CAPTURED};
    struct string_list argv = ENGINE_COMMAND("import");

    for (size_t i = 0; i < recipe->instructions.count; i++)
        STRING_LIST_ADD(&argv, "--change", recipe->instructions.items[i]);
    STRING_LIST_ADD(&argv, "-", name);
    if (!recipe_write(recipe, fds[0], error))
        return false;
    struct child import =
        engine_spawn(engine, (struct child_plan){.argv = argv, .fds = fds, .fd_count = COUNT_OF(fds)},
                     (struct string_list){0});
    close(fds[0]);
    return engine_finish(&import, arena_format("import the image %s", name), error) != NULL;
}
