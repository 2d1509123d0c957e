#include "docker/engine.h"

#include "base/json.h"
#include "init/protocol.h"
#include "system/docker_contexts.h"
#include "system/path.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const char *const choosers[] = {"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_TLS_VERIFY",
                                       "DOCKER_CERT_PATH"};

struct string_list engine_own_choice(void)
{
    struct string_list choice = {0};

    for (size_t i = 0; i < COUNT_OF(choosers); i++) {
        const char *value = getenv(choosers[i]);

        if (value && value[0])
            STRING_LIST_ADD(&choice, arena_format("%s=%s", choosers[i], value));
    }
    if (!string_list_value(choice, "DOCKER_HOST") && !string_list_value(choice, "DOCKER_CONTEXT"))
        STRING_LIST_ADD(&choice, arena_format("DOCKER_CONTEXT=%s", docker_contexts_current()));
    return choice;
}

bool engine_find(struct engine *engine, struct string_list choice, struct error *error)
{
    *engine = (struct engine){
        .program = path_find_program("docker"), .choice = choice, .shared_lock = CHILD_NOTHING};
    return engine->program ||
           error_add(
               error,
               "the docker command is missing: install Docker, or leave out the image for a local sandbox");
}

struct child engine_ask_version(const struct engine *engine)
{
    return engine_start(engine, ENGINE_COMMAND("version", "--format", "{{json .}}"));
}

bool engine_read_version(struct child *asking, struct engine *engine, struct error *error)
{
    struct child_result result = child_finish(asking, ENGINE_TIMEOUT_MS);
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
        error_add(error, "no Docker engine answers: %s %s", result.errors,
                  strstr(result.errors, "permission denied")
                      ? "Ask to join the docker group, which is as good as root, or leave out the image"
                      : "Start one, or leave out the image for a local sandbox");
    else if (engine->major_version < 20)
        error_add(error, "this engine's version is %s, and Postern needs Docker Engine 20.10 or later",
                  engine->version);
    return result.status == 0 && engine->major_version >= 20;
}

struct string_list engine_command(const char *const *arguments)
{
    struct string_list argv = {0};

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

static const char *const *environment_for(const struct engine *engine, struct string_list variables)
{
    struct string_list all = {0};

    for (char **entry = environ; *entry; entry++) {
        if (!is_withheld(name_of(*entry)))
            STRING_LIST_ADD(&all, *entry);
    }
    string_list_add_all(&all, engine->choice.items);
    variables = string_list_last_values(variables);
    for (size_t i = 0; i < variables.count; i++)
        STRING_LIST_ADD(&all, arena_format(VARIABLE_PREFIX "%s", variables.items[i]));
    return all.items;
}

void engine_name_variables(struct string_list *command, struct string_list variables)
{
    for (size_t i = 0; i < variables.count; i++)
        STRING_LIST_ADD(command, "--env",
                        arena_format(VARIABLE_PREFIX "%.*s", SLICE_ARGS(name_of(variables.items[i]))));
}

struct child engine_spawn(const struct engine *engine, struct child_plan plan, struct string_list variables)
{
    const int captured[] = {CHILD_NOTHING, CHILD_CAPTURED, CHILD_CAPTURED, engine->shared_lock};
    struct string_list argv = {0};

    STRING_LIST_ADD(&argv, engine->program);
    string_list_add_all(&argv, plan.argv.items);
    plan.argv = argv;
    plan.environment = environment_for(engine, variables);
    if (!plan.fds) {
        plan.fds = captured;
        plan.fd_count = COUNT_OF(captured);
    }
    return child_start(&plan);
}

struct child engine_start(const struct engine *engine, struct string_list command)
{
    return engine_spawn(engine, (struct child_plan){.argv = command}, (struct string_list){0});
}

struct child_result engine_run(const struct engine *engine, struct string_list command)
{
    struct child child = engine_start(engine, command);

    return child_finish(&child, ENGINE_TIMEOUT_MS);
}

const char *engine_finish(struct child *child, const char *what, struct error *error)
{
    return engine_finish_within(child, ENGINE_TIMEOUT_MS, what, error);
}

const char *engine_finish_within(struct child *child, int timeout_ms, const char *what, struct error *error)
{
    struct child_result result = child_finish(child, timeout_ms);

    if (result.status != 0)
        error_add(error, "Docker could not %s: %s", what, result.errors);
    return result.status == 0 ? result.output : NULL;
}

struct child engine_attach(const struct engine *engine, const char *container, int *streams)
{
    int fds[] = {[STDERR_FILENO] = CHILD_CAPTURED};

    child_socket_pair(SOCK_STREAM, streams, &fds[STDIN_FILENO]);
    fds[STDOUT_FILENO] = fds[STDIN_FILENO];

    struct child_plan plan = {.argv = ENGINE_COMMAND("start", "--attach", "--interactive", container),
                              .fds = fds,
                              .fd_count = COUNT_OF(fds)};
    struct child child = engine_spawn(engine, plan, (struct string_list){0});
    close(fds[STDIN_FILENO]);
    return child;
}
