#include "docker/engine.h"

#include "init/protocol.h"
#include "program/message.h"
#include "system/path.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const char *const choosers[] = {"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_TLS_VERIFY",
                                       "DOCKER_CERT_PATH"};

static const char *program;
static struct string_list choice; /* the values of the choosers, as NAME=VALUE */
static int shared_lock = CHILD_NOTHING;

bool engine_find(const json_t *record)
{
    choice = (struct string_list){0};
    for (size_t i = 0; i < COUNT_OF(choosers); i++) {
        const char *value =
            record ? json_text(json_object_get(record, "engine"), choosers[i]) : getenv(choosers[i]);
        if (value && value[0])
            STRING_LIST_ADD(&choice, arena_format("%s=%s", choosers[i], value));
    }
    program = path_find_program("docker");
    if (!program)
        message("the docker command is missing: install Docker, or leave out the image for a local sandbox");
    return program != NULL;
}

void engine_describe(json_t *record)
{
    json_t *engine = json_object();

    for (size_t i = 0; i < COUNT_OF(choosers); i++) {
        if (getenv(choosers[i]))
            json_object_set_new(engine, choosers[i], json_string(getenv(choosers[i])));
    }
    json_object_set_new(record, "engine", engine);
}

struct child engine_ask_version(void)
{
    return engine_start(ENGINE_COMMAND("version", "--format", "{{json .}}"), (struct string_list){0});
}

bool engine_read_version(struct child *asking, struct engine *engine)
{
    struct child_result result = child_finish(asking);
    json_t *both = json_loads(result.output, 0, NULL);
    const json_t *server = json_object_get(both, "Server");
    const char *context = json_text(json_object_get(both, "Client"), "Context");
    const char *host = getenv("DOCKER_HOST");

    engine->version = arena_copy(slice_of(json_text(server, "Version")));
    engine->major_version = strtoul(engine->version, NULL, 10);
    engine->is_desktop =
        strstr(json_text(json_object_get(server, "Platform"), "Name"), "Docker Desktop") != NULL;
    engine->may_be_remote =
        host && host[0] ? !slice_starts_with(slice_of(host), "unix://") : strcmp(context, "default") != 0;
    json_decref(both);

    if (result.status != 0 || !engine->version[0])
        message("no Docker engine answers: %s %s", result.errors,
                strstr(result.errors, "permission denied")
                    ? "Ask to join the docker group, which is as good as root, or leave out the image"
                    : "Start one, or leave out the image for a local sandbox");
    else if (engine->major_version < 20)
        message("this engine's version is %s, and Postern needs Docker Engine 20.10 or later",
                engine->version);
    return result.status == 0 && engine->major_version >= 20;
}

void engine_share_lock(int fd)
{
    shared_lock = fd;
}

struct string_list engine_command(const char *const *arguments)
{
    struct string_list argv = {0};

    STRING_LIST_ADD(&argv, program);
    string_list_add_all(&argv, arguments);
    return argv;
}

static struct slice name_of(const char *variable)
{
    return slice_first(slice_of(variable), slice_span_until(slice_of(variable), "="));
}

/* FTP_PROXY is among them because containers.c names it, to keep docker from filling it in. */
static bool is_withheld(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(choosers); i++) {
        if (slice_equals(name, choosers[i]))
            return true;
    }
    return slice_equals_nocase(name, "ftp_proxy") || slice_starts_with(name, VARIABLE_PREFIX);
}

const char *const *engine_environment(struct string_list variables)
{
    struct string_list all = {0};

    for (char **entry = environ; *entry; entry++) {
        if (!is_withheld(name_of(*entry)))
            STRING_LIST_ADD(&all, *entry);
    }
    string_list_add_all(&all, choice.items);
    for (size_t i = 0; i < variables.count; i++) {
        const char *name = arena_copy(name_of(variables.items[i]));
        size_t later = i + 1;
        while (later < variables.count && !slice_equals(name_of(variables.items[later]), name))
            later++;
        if (later == variables.count)
            STRING_LIST_ADD(&all, arena_format(VARIABLE_PREFIX "%s", variables.items[i]));
    }
    return all.items;
}

void engine_name_variables(struct string_list *argv, struct string_list variables)
{
    for (size_t i = 0; i < variables.count; i++)
        STRING_LIST_ADD(argv, "--env",
                        arena_format(VARIABLE_PREFIX "%.*s", SLICE_ARGS(name_of(variables.items[i]))));
}

struct child engine_start(struct string_list argv, struct string_list variables)
{
    const int fds[] = {CHILD_NOTHING, CHILD_CAPTURED, CHILD_CAPTURED, shared_lock};

    return child_start(&(struct child_plan){argv, engine_environment(variables), fds, COUNT_OF(fds)});
}

struct child_result engine_run(struct string_list argv)
{
    struct child child = engine_start(argv, (struct string_list){0});

    return child_finish(&child);
}

const char *engine_finish(struct child *child, const char *what)
{
    struct child_result result = child_finish(child);

    if (result.status != 0)
        message("Docker could not %s: %s", what, result.errors);
    return result.status == 0 ? result.output : NULL;
}

struct child engine_attach(const char *container, int *streams)
{
    int fds[] = {[STDERR_FILENO] = CHILD_CAPTURED};

    child_socket_pair(SOCK_STREAM, streams, &fds[STDIN_FILENO]);
    fds[STDOUT_FILENO] = fds[STDIN_FILENO];

    struct string_list argv = ENGINE_COMMAND("start", "--attach", "--interactive", container);
    struct child child = child_start(
        &(struct child_plan){argv, engine_environment((struct string_list){0}), fds, COUNT_OF(fds)});
    close(fds[STDIN_FILENO]);
    return child;
}
