#include "cli/commands.h"
#include "cli/gateway_client.h"
#include "common/flags.h"
#include "common/message.h"
#include "policy/ledger.h"
#include "sandbox/state.h"

#include <stdio.h>
#include <string.h>

static const char help[] =
    "NAME [--end] [OPTIONS]\n"
    "\n"
    "For a sidecar that runs without the launcher: tells the gateway of a new sandbox, and prints the token\n"
    "with which that sidecar speaks for it. The token cannot decide. Grants belong to it, and not to the "
    "name.\n"
    "\n"
    "  --end                  instead, end the sandboxes of this name: their tokens, cards and "
    "grants\n" GATEWAY_CHOICE_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  (umask 077; postern token job-7 > job-7.token)\n"
    "  postern proxy --allow pypi.org --gateway http://127.0.0.1:7070 --token-file job-7.token\n"
    "\n"
    "Exit status: 0 done, 1 failed, 2 a mistake.\n";

static bool call_about(const struct remote *remote, const char *method, const char *instance, json_t *body)
{
    json_t *answer = gateway_client_call(remote, method, keep_format("/v1/sandboxes/%s", instance), body);
    bool is_done = answer != NULL;

    json_decref(answer);
    return is_done;
}

static bool enrol(const struct remote *remote, const char *name)
{
    struct random_id token = random_id();

    return call_about(remote, "PUT", random_id().text,
                      json_pack("{ss ss}", "name", name, "token", token.text)) &&
           puts(token.text) >= 0;
}

static bool end(const struct remote *remote, const char *name)
{
    json_t *answer = gateway_client_call(remote, "GET", "/v1/sandboxes", NULL);
    const json_t *sandboxes = json_object_get(answer, "sandboxes");
    struct request_id instance;
    size_t found = 0;
    size_t ended = 0;

    for (size_t i = 0; i < json_array_size(sandboxes); i++) {
        const json_t *sandbox = json_array_get(sandboxes, i);
        if (strcmp(json_text(sandbox, "name"), name) == 0 &&
            !json_is_true(json_object_get(sandbox, "local")) &&
            ledger_parse_id(slice_of(json_text(sandbox, "instance")), &instance)) {
            found++;
            ended += call_about(remote, "DELETE", instance.text, NULL);
        }
    }
    if (answer && found == 0)
        message("the gateway has no token for %s", name);
    else if (answer)
        message("%zu token%s of %s ended", ended, ended == 1 ? "" : "s", name);
    json_decref(answer);
    return found > 0 && ended == found;
}

int command_token(int argc, char **argv)
{
    struct gateway_choice choice = {0};
    struct flag_list names = {0};
    bool ends = false;
    const struct flag flags[] = {GATEWAY_CHOICE_FLAGS(&choice), {"end", .is_set = &ends}, {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &names);
    const char *name = names.count == 1 ? names.items[0] : NULL;
    struct remote remote;

    free(names.items);
    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (!name)
        message("give one sandbox's name: see postern token --help");
    int status = name && state_check_name(name, "a sandbox's name") ? gateway_client_open(&choice, &remote)
                                                                    : EXIT_USAGE;
    if (status != EXIT_SUCCESS)
        return status;
    return (ends ? end : enrol)(&remote, name) ? EXIT_SUCCESS : EXIT_FAILURE;
}
