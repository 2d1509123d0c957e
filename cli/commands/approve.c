#include "cli/approvals/policy_save.h"
#include "cli/approvals/requests.h"
#include "cli/commands.h"
#include "program/message.h"

static const char help[] =
    "ID... [--for once|temporary|sandbox] [--save FILE] [OPTIONS]\n"
    "\n"
    "Allows a pending request: its sandbox may then reach that name and port, and connections that wait\n"
    "for the decision continue. ID is from `postern approvals` or from the refusal. Its first digits are\n"
    "enough. If it shows a method and a path, the grant covers only those.\n"
    "\n"
    "  --for once             allow one request with that method and path\n"
    "  --for temporary        allow it for the policy's temporary_grant_ttl (the default)\n"
    "  --for sandbox          allow it for as long as that sandbox runs\n"
    "  --save FILE            also add the name to this policy file, keeping its comments and "
    "layout\n" GATEWAY_CHOICE_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern approve 3f9c1a7e\n"
    "  postern approve 3f9c1a7e --for sandbox --save postern.yaml\n"
    "\n"
    "Exit status: 0 done, 1 the request could not be allowed or saved, 2 a mistake in the arguments.\n";

struct arguments {
    struct gateway_choice gateway;
    const char *duration;
    const char *save_path;
};

/* The file is checked first, so that the command does both or neither. */
static bool approve_and_save(const struct gateway_endpoint *gateway, const char *id, enum decision_kind kind,
                             const char *path, struct error *error)
{
    json_t *request = gateway_client_call(gateway, "GET", arena_format("/v1/requests/%s", id), NULL, error);
    struct hostname name;
    bool has_name = hostname_parse(slice_of(json_text(request, "host")), &name) == HOSTNAME_VALID;

    if (request && !has_name)
        error_add(error, "the gateway at %s has answered without a name", gateway->url);
    if (json_text(request, "method")[0])
        has_name = error_add(error,
                             "--save adds whole hosts, and %s is for one method and path: approve it without "
                             "--save, and add a rule to network.requests",
                             id);
    json_decref(request);
    if (has_name && policy_save_check(path, &name, error))
        return requests_decide(gateway, id, kind, error) && policy_save(path, &name, error);
    if (has_name)
        error_add(error, "%s is left as it was: approve it without --save, and edit the file by hand", id);
    return false;
}

static int approve(const struct arguments *arguments, struct string_list ids, struct error *error)
{
    enum decision_kind kind = decision_parse_kind(
        arena_format("allow_%s", arguments->duration ? arguments->duration : "temporary"));
    struct gateway_endpoint gateway;
    bool are_allowed = true;

    if (kind == DECISION_NONE) {
        error_add(error, "--for cannot be \"%s\": write once, temporary or sandbox", arguments->duration);
        return EXIT_USAGE;
    }
    int status = requests_open(&arguments->gateway, ids, &gateway, error);
    if (status != EXIT_SUCCESS)
        return status;
    for (size_t i = 0; i < ids.count; i++) {
        if (arguments->save_path)
            are_allowed &= approve_and_save(&gateway, ids.items[i], kind, arguments->save_path, error);
        else
            are_allowed &= requests_decide(&gateway, ids.items[i], kind, error);
        message_error(error); /* before the next one's outcome */
    }
    return are_allowed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_approve(int argc, char **argv, struct error *error)
{
    struct arguments arguments = {0};
    struct string_list ids = {0};
    const struct flag flags[] = {GATEWAY_CHOICE_FLAGS(&arguments.gateway),
                                 {"for", .value = &arguments.duration},
                                 {"save", .value = &arguments.save_path},
                                 {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &ids);

    return parsed == FLAGS_RUN ? approve(&arguments, ids, error) : flags_exit_status(parsed);
}
