#include "docker/engine_choice.h"

#include "net/unix_socket.h"
#include "sandbox/environment.h"
#include "system/child.h"
#include "system/docker_contexts.h"
#include "system/path.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define KIND "POSTERN_ENGINE"
#define DEFAULT_SOCKET "/var/run/docker.sock"

static const char *const docker_variables[] = {"DOCKER_HOST",       "DOCKER_CONTEXT",   "DOCKER_CONFIG",
                                               "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", NULL};
/* Without a connection, the rest say where Podman keeps its containers. */
static const char *const podman_variables[] = {"CONTAINER_HOST",          "CONTAINER_CONNECTION",
                                               "CONTAINER_SSHKEY",        "CONTAINERS_CONF",
                                               "CONTAINERS_STORAGE_CONF", "HOME",
                                               "XDG_CONFIG_HOME",         "XDG_DATA_HOME",
                                               "XDG_RUNTIME_DIR",         NULL};

static struct string_list those_set(const char *const *names)
{
    struct string_list entries = {0};

    for (; *names; names++) {
        const char *value = getenv(*names);

        if (value && value[0])
            STRING_LIST_ADD(&entries, arena_format("%s=%s", *names, value));
    }
    return entries;
}

/* A context with a socket is recorded as that socket, so that it can be edited or removed meanwhile. */
static struct string_list docker_choice(void)
{
    struct string_list choice = those_set(docker_variables);
    const char *named = string_list_value(choice, "DOCKER_CONTEXT");

    if (string_list_value(choice, "DOCKER_HOST"))
        return choice;
    const char *context = named ? named : docker_contexts_current();
    const char *address =
        strcmp(context, "default") == 0 ? UNIX_SCHEME DEFAULT_SOCKET : docker_contexts_address(context);
    bool is_socket = slice_starts_with(slice_of(address), UNIX_SCHEME);

    choice = those_set((const char *const[]){"DOCKER_CONFIG", NULL});
    STRING_LIST_ADD(&choice, is_socket ? arena_format("DOCKER_HOST=%s", address)
                                       : arena_format("DOCKER_CONTEXT=%s", context));
    return choice;
}

/* The package podman-docker installs a `docker` that only runs `podman`. */
static bool has_only_podman(struct string_list docker)
{
    const char *socket = engine_choice_socket(docker);
    struct string_list argv = {0};

    if (!socket || strcmp(socket, DEFAULT_SOCKET) != 0 || getenv("DOCKER_HOST") ||
        !path_find_program("podman"))
        return false;
    if (close(unix_socket_connect(socket, SOCK_STREAM)) == 0)
        return false;
    if (!path_find_program("docker"))
        return true;
    STRING_LIST_ADD(&argv, path_find_program("docker"), "--version");
    return strcasestr(child_run(argv, engine_choice_environment(docker).items).output, "podman") != NULL;
}

bool engine_choice_own(struct string_list *choice, struct error *error)
{
    const char *kind = environment_or(KIND, "");

    if (kind[0] && strcmp(kind, "docker") != 0 && strcmp(kind, "podman") != 0)
        return error_add(error, KIND " cannot be \"%s\": write docker or podman", kind);
    *choice = docker_choice();
    if (kind[0] ? strcmp(kind, "podman") == 0 : has_only_podman(*choice)) {
        *choice = those_set(podman_variables);
        STRING_LIST_ADD(choice, KIND "=podman");
    }
    return true;
}

bool engine_choice_is_podman(struct string_list choice)
{
    return string_list_value(choice, KIND) != NULL;
}

static const char *address_of(struct string_list choice)
{
    return string_list_value(choice, engine_choice_is_podman(choice) ? "CONTAINER_HOST" : "DOCKER_HOST");
}

const char *engine_choice_socket(struct string_list choice)
{
    const char *address = address_of(choice);

    return address && slice_starts_with(slice_of(address), UNIX_SCHEME) ? address + strlen(UNIX_SCHEME)
                                                                        : NULL;
}

bool engine_choice_needs_service(struct string_list choice)
{
    return engine_choice_is_podman(choice) && !address_of(choice) &&
           !string_list_value(choice, "CONTAINER_CONNECTION");
}

const char *engine_choice_describe(struct string_list choice)
{
    const char *context = string_list_value(choice, engine_choice_is_podman(choice) ? "CONTAINER_CONNECTION"
                                                                                    : "DOCKER_CONTEXT");

    if (address_of(choice))
        return address_of(choice);
    if (context)
        return arena_format("the context %s", context);
    return engine_choice_is_podman(choice) ? "the podman command" : "the docker command";
}

static bool is_among(const char *entry, const char *const *names)
{
    struct slice name = slice_first(slice_of(entry), strcspn(entry, "="));

    while (*names && !slice_equals(name, *names))
        names++;
    return *names != NULL;
}

struct string_list engine_choice_environment(struct string_list choice)
{
    struct string_list all = {0};

    for (char **entry = environ; *entry; entry++) {
        if (!is_among(*entry, engine_choice_is_podman(choice) ? podman_variables : docker_variables))
            STRING_LIST_ADD(&all, *entry);
    }
    string_list_add_all(&all, choice.items);
    return all;
}
