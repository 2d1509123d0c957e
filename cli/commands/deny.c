#include "cli/approvals/requests.h"
#include "cli/commands.h"
#include "program/message.h"

static const char help[] =
    "ID... [OPTIONS]\n"
    "\n"
    "Denies a pending request. That sandbox cannot ask for the same again until you run `postern revoke`.\n"
    "\n" GATEWAY_CHOICE_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern deny 3f9c1a7e\n"
    "\n"
    "Exit status: 0 done, 1 the request is unknown or was allowed, or no gateway answers, 2 a mistake in\n"
    "the arguments.\n";

static int deny(const struct gateway_choice *choice, struct string_list ids, struct error *error)
{
    struct gateway_endpoint gateway;
    int status = requests_open(choice, ids, &gateway, error);
    bool are_denied = true;

    if (status != EXIT_SUCCESS)
        return status;
    for (size_t i = 0; i < ids.count; i++) {
        are_denied &= requests_decide(&gateway, ids.items[i], DECISION_DENY, error);
        message_error(error); /* before the next one's outcome */
    }
    return are_denied ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_deny(int argc, char **argv, struct error *error)
{
    struct gateway_choice choice = {0};
    struct string_list ids = {0};
    const struct flag flags[] = {GATEWAY_CHOICE_FLAGS(&choice), {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &ids);

    return parsed == FLAGS_RUN ? deny(&choice, ids, error) : flags_exit_status(parsed);
}
