#include <stdlib.h>
#include <string.h>

#include "approval/gateway/roles.h"
#include "base/random_id.h"
#include "cli/approvals/gateway_client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "program/flags.h"
#include "program/message.h"

static const char help[] =
    "add NAME --role ROLE... [--output FILE] | set NAME --role ROLE... | ls [--json] | rm NAME\n"
    "\n"
    "Manages the users of a gateway that a team shares. It needs an admin's token, such as the operator's.\n"
    "`add` makes the user's token, for `postern login`. `set` replaces the roles. `rm` ends the token, with\n"
    "the requests and grants of the user's sandboxes.\n"
    "\n"
    "  --role ROLE            may be repeated:\n"
    "                           launcher  starts sandboxes, and sees its own\n"
    "                           owner     also decides for its own\n"
    "                           viewer    sees all\n"
    "                           approver  sees all, and decides for all\n"
    "                           admin     does all, and manages users\n"
    "  --output FILE          write the token to FILE, which only you can read, and do not print it\n"
    "  --json                 print a JSON array\n" GATEWAY_CHOICE_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern user add ci --role launcher --output ci.token\n"
    "\n"
    "Exit status: 0 done, 1 failed, 2 a mistake in the arguments.\n";

struct arguments {
    struct string_list words;
    struct string_list roles;
    const char *output;
    bool as_json;
};

static bool call_user_route(const struct gateway_endpoint *gateway, const char *method, const char *name,
                            json_t *body, struct error *error)
{
    json_t *answer = gateway_client_call(gateway, method, arena_format("/v1/users/%s", name), body, error);
    bool is_done = answer != NULL;

    json_decref(answer);
    return is_done;
}

static bool add(const struct gateway_endpoint *gateway, const struct arguments *arguments,
                struct error *error)
{
    const char *name = arguments->words.items[1];
    const char *token = arena_format(GATEWAY_TEAM_TOKEN_PREFIX "%s", random_id().text);

    if (!call_user_route(gateway, "PUT", name,
                         json_pack("{ss so}", "token", token, "roles", json_from_strings(arguments->roles)),
                         error))
        return false;
    if (!gateway_client_write_token(token, arguments->output, error)) {
        call_user_route(gateway, "DELETE", name, NULL, error);
        return false;
    }
    message("%s is added. With the token in a file, they run: postern login URL --token-file FILE", name);
    return true;
}

static bool set_roles(const struct gateway_endpoint *gateway, const struct arguments *arguments,
                      struct error *error)
{
    const char *name = arguments->words.items[1];

    if (!call_user_route(gateway, "PUT", name,
                         json_pack("{so}", "roles", json_from_strings(arguments->roles)), error))
        return false;
    message("%s is now: %s", name, string_list_join(arguments->roles, ", "));
    return true;
}

static bool remove_user(const struct gateway_endpoint *gateway, const char *name, struct error *error)
{
    if (!call_user_route(gateway, "DELETE", name, NULL, error))
        return false;
    message("%s is removed, and their token no longer works. Sandboxes of theirs run on without grants, and "
            "this gateway no longer sees them",
            name);
    return true;
}

static bool list(const struct gateway_endpoint *gateway, bool as_json, struct error *error)
{
    json_t *answer = gateway_client_call(gateway, "GET", "/v1/users", NULL, error);
    const json_t *users = json_object_get(answer, "users");
    struct string_list cells = {0};

    if (!answer)
        return false;
    STRING_LIST_ADD(&cells, "NAME", "ROLES", "ADDED");
    size_t columns = cells.count;

    for (size_t i = 0; i < json_array_size(users); i++) {
        const json_t *user = json_array_get(users, i);

        STRING_LIST_ADD(&cells, json_text(user, "name"),
                        string_list_join(json_to_strings(json_object_get(user, "roles")), ", "),
                        json_text(user, "created_at"));
    }
    if (as_json)
        output_json(users);
    else if (cells.count > columns)
        output_table(cells, columns);
    else
        message("there is only the operator: `postern user add` adds a user");
    json_decref(answer);
    return true;
}

static bool check(const char *action, const struct arguments *arguments, struct error *error)
{
    bool adds = strcmp(action, "add") == 0;
    bool has_roles = adds || strcmp(action, "set") == 0;
    bool lists = strcmp(action, "ls") == 0;

    if ((!has_roles && !lists && strcmp(action, "rm") != 0) || arguments->words.count != (lists ? 1 : 2))
        return error_add(error, "write add NAME, set NAME, ls or rm NAME: see postern user --help");
    if ((!has_roles && arguments->roles.count > 0) || (!adds && arguments->output) ||
        (!lists && arguments->as_json))
        return error_add(error, "--role is for add and set, --output for add, and --json for ls");
    if (!lists && !roles_is_user_name(slice_of(arguments->words.items[1])))
        return error_add(
            error, "a user's name is up to 64 letters, digits and ._-@+, and not \"" OPERATOR_NAME "\"");
    for (size_t i = 0; i < arguments->roles.count; i++) {
        if (!roles_named(slice_of(arguments->roles.items[i])))
            return error_add(error, "--role cannot be \"%s\": write one of " ROLES_HINT,
                             arguments->roles.items[i]);
    }
    return !has_roles || arguments->roles.count > 0 || error_add(error, "give a --role: " ROLES_HINT);
}

int command_user(int argc, char **argv, struct error *error)
{
    struct gateway_choice choice = {0};
    struct arguments arguments = {0};
    const struct flag flags[] = {GATEWAY_CHOICE_FLAGS(&choice),
                                 {"role", .list = &arguments.roles},
                                 {"output", .value = &arguments.output},
                                 {"json", .is_set = &arguments.as_json},
                                 {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &arguments.words);
    const char *action = arguments.words.count > 0 ? arguments.words.items[0] : "";
    struct gateway_endpoint gateway;

    if (parsed != FLAGS_RUN || !check(action, &arguments, error))
        return flags_exit_status(parsed);
    int status = gateway_client_open(&choice, &gateway, error);

    if (status != EXIT_SUCCESS)
        return status;
    if (strcmp(action, "add") == 0)
        return add(&gateway, &arguments, error) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (strcmp(action, "set") == 0)
        return set_roles(&gateway, &arguments, error) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (strcmp(action, "rm") == 0)
        return remove_user(&gateway, arguments.words.items[1], error) ? EXIT_SUCCESS : EXIT_FAILURE;
    return list(&gateway, arguments.as_json, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
