#include "base/random_id.h"
#include "cli/approvals/gateway_client.h"
#include "cli/commands.h"
#include "policy/grant_table.h"
#include "program/flags.h"
#include "program/message.h"
#include "sandbox/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "NAME [--output FILE [--keep] | --end] [OPTIONS]\n"
    "\n"
    "For a sidecar that runs without the launcher. Registers a new sandbox at the gateway, and prints a\n"
    "token for its sidecar. With the token, the sidecar can report requests and fetch decisions, but it\n"
    "cannot make decisions. Grants belong to the token, not to the sandbox's name.\n"
    "\n"
    "  --output FILE          write the token to FILE, which only you can read\n"
    "  --keep                 do nothing if FILE has a token already\n"
    "  --end                  instead, end the tokens, requests and grants of all sandboxes called "
    "NAME\n" GATEWAY_CHOICE_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern token job-7 --output job-7.token\n"
    "  postern proxy --allow pypi.org --gateway http://127.0.0.1:7070 --token-file job-7.token\n"
    "\n"
    "Exit status: 0 done, 1 failed, 2 a mistake in the arguments.\n";

static bool call_sandbox_route(const struct gateway_endpoint *gateway, const char *method,
                               const char *instance, json_t *body, struct error *error)
{
    json_t *answer =
        gateway_client_call(gateway, method, arena_format("/v1/sandboxes/%s", instance), body, error);
    bool is_done = answer != NULL;

    json_decref(answer);
    return is_done;
}

static bool enrol(const struct gateway_endpoint *gateway, const char *name, const char *output,
                  struct error *error)
{
    json_t *about = gateway_client_call(gateway, "GET", "/v1/gateway", NULL, error);
    bool is_of_a_team = json_is_true(json_object_get(about, "team")) ||
                        json_is_true(json_object_get(about, "has_base_policy"));
    const char *token = arena_format("%s%s", is_of_a_team ? GATEWAY_TEAM_TOKEN_PREFIX : "", random_id().text);
    bool has_answered = about != NULL;

    json_decref(about);
    return has_answered &&
           call_sandbox_route(gateway, "PUT", random_id().text,
                              json_pack("{ss ss}", "name", name, "token", token), error) &&
           gateway_client_write_token(token, output, error);
}

static bool end(const struct gateway_endpoint *gateway, const char *name, struct error *error)
{
    json_t *answer = gateway_client_call(gateway, "GET", "/v1/sandboxes", NULL, error);
    const json_t *sandboxes = json_object_get(answer, "sandboxes");
    struct request_id instance;
    size_t found = 0;
    size_t ended = 0;

    for (size_t i = 0; i < json_array_size(sandboxes); i++) {
        const json_t *sandbox = json_array_get(sandboxes, i);
        if (strcmp(json_text(sandbox, "name"), name) == 0 &&
            !json_is_true(json_object_get(sandbox, "local")) &&
            request_id_parse(slice_of(json_text(sandbox, "instance")), &instance)) {
            found++;
            if (call_sandbox_route(gateway, "DELETE", instance.text, NULL, error))
                ended++;
        }
    }
    message_error(error); /* before the count */
    if (answer && found == 0)
        error_add(error, "the gateway has no token for %s", name);
    else if (answer)
        message("%zu token%s of %s ended", ended, ended == 1 ? "" : "s", name);
    json_decref(answer);
    return found > 0 && ended == found;
}

int command_token(int argc, char **argv, struct error *error)
{
    struct gateway_choice choice = {0};
    struct string_list names = {0};
    const char *output = NULL;
    bool ends = false;
    bool keeps = false;
    struct stat present;
    const struct flag flags[] = {GATEWAY_CHOICE_FLAGS(&choice),
                                 {"end", .is_set = &ends},
                                 {"output", .value = &output},
                                 {"keep", .is_set = &keeps},
                                 {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &names);
    const char *name = names.count == 1 ? names.items[0] : NULL;
    struct gateway_endpoint gateway;

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if ((keeps && !output) || (ends && output)) {
        error_add(error, "--keep needs --output, and --end takes neither");
        return EXIT_USAGE;
    }
    if (name && keeps && stat(output, &present) == 0 && present.st_size > 0)
        return EXIT_SUCCESS;
    if (!name)
        error_add(error, "give one sandbox's name: see postern token --help");
    int status = name && state_check_name(name, "a sandbox's name", error)
                     ? gateway_client_open(&choice, &gateway, error)
                     : EXIT_USAGE;
    if (status != EXIT_SUCCESS)
        return status;
    bool is_done = ends ? end(&gateway, name, error) : enrol(&gateway, name, output, error);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
