#include "system/docker_contexts.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/sha256.h"
#include "system/path.h"

static const char *path_of(const char *name)
{
    const char *folder = getenv("DOCKER_CONFIG");
    const char *home = getenv("HOME");

    return folder && folder[0] ? arena_format("%s/%s", folder, name)
                               : arena_format("%s/.docker/%s", home ? home : "", name);
}

const char *docker_contexts_current(void)
{
    json_t *configuration = json_load_file(path_of("config.json"), 0, NULL);
    const char *name = arena_string(json_text(configuration, "currentContext"));

    json_decref(configuration);
    return name[0] ? name : "default";
}

static void add_socket(struct string_list *sockets, const char *address)
{
    const char *path = address && slice_starts_with(slice_of(address), UNIX_SCHEME)
                           ? path_real(address + strlen(UNIX_SCHEME))
                           : NULL;

    if (path)
        STRING_LIST_ADD(sockets, path);
}

/* Each context has a folder, whose name is the digest of its own. */
static const char *address_in(const char *folder)
{
    json_t *context = json_load_file(path_of(arena_format("contexts/meta/%s/meta.json", folder)), 0, NULL);
    const char *address =
        arena_string(json_text(json_object_get(json_object_get(context, "Endpoints"), "docker"), "Host"));

    json_decref(context);
    return address;
}

const char *docker_contexts_address(const char *name)
{
    return address_in(arena_string(sha256_of(slice_of(name)).text) + strlen("sha256:"));
}

struct string_list docker_contexts_sockets(void)
{
    struct string_list sockets = {0};
    DIR *folder = opendir(path_of("contexts/meta"));

    add_socket(&sockets, getenv("DOCKER_HOST"));
    add_socket(&sockets, getenv("CONTAINER_HOST"));
    add_socket(&sockets, UNIX_SCHEME "/run/podman/podman.sock");
    add_socket(&sockets, arena_format(UNIX_SCHEME "/run/user/%u/podman/podman.sock", getuid()));
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        add_socket(&sockets, address_in(entry->d_name));
    if (folder)
        closedir(folder);
    return sockets;
}
