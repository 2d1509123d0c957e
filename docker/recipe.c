#include "docker/recipe.h"

#include "channel/channel.h"
#include "docker/engine.h"
#include "init/protocol.h"
#include "system/programs.h"

#include <errno.h>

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
                             {NODE_HOOK_PATH, 0444, .content = slice_of(NODE_HOOK_TEXT)},
                             {INIT_ALIAS, 0777, .link = INIT_PATH},
                             {INIT_PATH, 0111, "postern-init"},

                             SHARED_FOLDER}};

    STRING_LIST_ADD(&recipe.entry_point, RECIPE_SIDECAR_PATH);
    STRING_LIST_ADD(&recipe.variables, "POSTERN_LISTEN=0.0.0.0:3128", "POSTERN_METRICS=127.0.0.1:3129");
    STRING_LIST_ADD(&recipe.labels, arena_format(LABEL "channel=%d", CHANNEL_VERSION),
                    arena_format(LABEL "init=%d", INIT_PROTOCOL_VERSION));
    STRING_LIST_ADD(&recipe.health_check, "CMD", RECIPE_SIDECAR_PATH, "--health");
    return recipe;
}

struct recipe recipe_for_gateway(void)
{
    struct recipe recipe = {"postern-gateway",
                            {{"/postern", 0555, "postern"},
                             {"/postern-cni", 0555, "postern-cni"},
                             {"/state", 0700, .is_the_users = true},
                             SHARED_FOLDER}};

    STRING_LIST_ADD(&recipe.entry_point, "/postern");
    STRING_LIST_ADD(&recipe.command, "gateway", "--listen", "0.0.0.0:7070");
    STRING_LIST_ADD(&recipe.variables, "HOME=/state", "XDG_STATE_HOME=/state");
    STRING_LIST_ADD(&recipe.health_check, "CMD", "/postern", "approvals", "--json");
    return recipe;
}

void recipe_add_authorities(struct recipe *recipe, const char *pem)
{
    struct tar_entry *entry = recipe->entries;

    while (entry->path)
        entry++;
    *entry = (struct tar_entry){"/etc/ssl/certs/ca-certificates.crt", 0444, .content = slice_of(pem)};
}

struct recipe recipe_for_deerflow(const char *ech)
{
    struct recipe recipe = {"postern-deerflow",
                            {{RECIPE_SIDECAR_PATH, 0555, "postern-proxy"},
                             {"/postern-deerflow", 0555, "postern-deerflow"},
                             {"/usr/local/bin/python", 0777, .link = "/postern-deerflow"},
                             {"/tmp", 01777}}};

    STRING_LIST_ADD(&recipe.entry_point, "/postern-deerflow", "--ech", ech);
    return recipe;
}

static bool add_libraries(int archive, const char *program, struct string_list *added)
{
    struct string_list libraries = programs_libraries(program);

    for (size_t i = 0; i < libraries.count; i++) {
        if (string_list_has(*added, libraries.items[i]))
            continue;
        STRING_LIST_ADD(added, libraries.items[i]);
        if (!tar_add(archive, (struct tar_entry){libraries.items[i], 0555, libraries.items[i]}))
            return false;
    }
    return true;
}

bool recipe_write_files(const struct recipe *recipe, const char *architecture, int archive,
                        struct error *error)
{
    struct string_list libraries = {0};
    bool is_written = true;

    for (size_t i = 0; is_written && recipe->entries[i].path; i++) {
        struct tar_entry entry = recipe->entries[i];
        if (entry.source && !(entry.source = programs_find(architecture, entry.source, error)))
            return false;
        is_written =
            tar_add(archive, entry) && (!entry.source || add_libraries(archive, entry.source, &libraries));
    }
    if (is_written && tar_finish(archive))
        return true;
    return error_add(error, "cannot pack the image: %s", strerror(errno));
}
