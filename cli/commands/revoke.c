#include "approval/client/messages.h"
#include "cli/approvals/requests.h"
#include "cli/commands.h"
#include "cli/typed_request.h"
#include "program/message.h"

static const char help[] =
    "ID | SANDBOX NAME[:PORT]|'METHOD URL' [OPTIONS]\n"
    "\n"
    "Revokes a grant or a denial. Connections that the grant allowed are closed. The sandbox's next\n"
    "attempt makes a new request. An id, from `postern grants`, is one decision. A name without a port\n"
    "is ports 443 and 80, and a name covers the decisions about its single requests too.\n"
    "\n" GATEWAY_CHOICE_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern revoke 3f9c01d2\n"
    "  postern revoke job-7 example.org\n"
    "  postern revoke job-7 'POST api.github.com/repos/acme/app/merges'\n"
    "\n"
    "Exit status: 0 done, 1 there was nothing to revoke or no gateway answers, 2 a mistake in the\n"
    "arguments.\n";

static json_t *read_operands(struct string_list operands, struct error *error)
{
    struct typed_request typed;
    struct request_line line = {0};

    if (operands.count != 2) {
        error_add(error,
                  "write postern revoke ID, or postern revoke SANDBOX NAME: `postern grants` lists them");
        return NULL;
    }
    struct refusal refusal = typed_request_parse(slice_of(operands.items[1]), &typed);
    if (refusal.reason || typed.target.is_literal) {
        error_add(error, "\"%s\" is not a host's name: %s", operands.items[1],
                  refusal.reason ? reason_cause(refusal) : "an address is never granted");
        return NULL;
    }
    if (typed.path.length > 0 &&
        !request_line_make(slice_of(typed.method), request_path_without_query(typed.path), &line)) {
        error_add(error,
                  "\"%s\" is not a host's name: write the name alone, or a method and a URL as `postern "
                  "grants` shows them",
                  operands.items[1]);
        return NULL;
    }
    return messages_add_line(
        json_pack("{ss ss so* ss}", "sandbox", arena_printable(operands.items[0]), "host",
                  typed.target.host.text, "port",
                  typed.has_typed_port || line.method[0] ? json_integer(typed.target.port) : NULL, "by",
                  gateway_client_user()),
        &line);
}

static void report(const char *sandbox, const json_t *request)
{
    message("revoked for %s: the %s of %s", sandbox,
            strcmp(json_text(request, "decision"), "deny") == 0 ? "denial" : "grant",
            requests_target(request));
    if (json_is_false(json_object_get(request, "connected")))
        message(
            "warning: its sidecar is not connected, and goes on as before until it calls the gateway again");
}

static int revoke_one(const struct gateway_choice *choice, struct string_list ids, struct error *error)
{
    struct gateway_endpoint gateway;
    int status = requests_open(choice, ids, &gateway, error);

    if (status != EXIT_SUCCESS)
        return status;
    json_t *request =
        gateway_client_call(&gateway, "POST", arena_format("/v1/requests/%s/revocation", ids.items[0]),
                            json_pack("{ss}", "by", gateway_client_user()), error);

    if (!request)
        return EXIT_FAILURE;
    report(requests_sandbox(request), request);
    json_decref(request);
    return EXIT_SUCCESS;
}

static int revoke_decisions(const struct gateway_choice *choice, json_t *wanted, struct error *error)
{
    struct gateway_endpoint gateway;
    int status = wanted ? gateway_client_open(choice, &gateway, error) : EXIT_USAGE;

    if (status != EXIT_SUCCESS)
        return status;
    json_t *answer = gateway_client_call(&gateway, "POST", "/v1/revocations", json_incref(wanted), error);
    if (!answer)
        return EXIT_FAILURE;
    const json_t *revoked = json_object_get(answer, "revoked");

    for (size_t i = 0; i < json_array_size(revoked); i++)
        report(json_text(wanted, "sandbox"), json_array_get(revoked, i));
    json_decref(answer);
    return EXIT_SUCCESS;
}

int command_revoke(int argc, char **argv, struct error *error)
{
    struct gateway_choice choice = {0};
    struct string_list operands = {0};
    const struct flag flags[] = {GATEWAY_CHOICE_FLAGS(&choice), {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &operands);

    if (parsed == FLAGS_RUN && operands.count == 1 &&
        strspn(operands.items[0], "0123456789abcdef") == strlen(operands.items[0]))
        return revoke_one(&choice, operands, error);
    json_t *wanted = parsed == FLAGS_RUN ? read_operands(operands, error) : NULL;
    int status = parsed == FLAGS_RUN ? revoke_decisions(&choice, wanted, error) : flags_exit_status(parsed);

    json_decref(wanted);
    return status;
}
