#include "approval/client/local_gateway.h"
#include "cli/approvals/requests.h"
#include "cli/approvals/watch.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "program/message.h"
#include "system/state_folder.h"

#include <unistd.h>

static const char help[] =
    "[--watch] [OPTIONS]\n"
    "\n"
    "Lists the pending requests: names that sandboxes have tried to reach, and single HTTP requests. They\n"
    "wait for `postern approve` or `postern deny`.\n"
    "\n"
    "  --watch                ask about each new request on this terminal; starts a gateway if none "
    "runs\n" REQUESTS_LIST_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern approvals\n"
    "  postern approvals --watch --sandbox job-7\n"
    "\n"
    "Exit status: 0 done, 1 no gateway answers, 2 a mistake in the arguments.\n";

static void print_table(const json_t *requests)
{
    struct string_list cells = {0};

    STRING_LIST_ADD(&cells, "ID", "SANDBOX", "NAME", "ATTEMPTS", "AGE", "WAITING", "WARNING");
    size_t columns = cells.count;
    for (size_t i = 0; i < json_array_size(requests); i++) {
        const json_t *request = json_array_get(requests, i);
        STRING_LIST_ADD(&cells, arena_format("%.8s", json_text(request, "request_id")),
                        requests_sandbox(request), requests_target(request),
                        arena_format("%lld", json_number_at(request, "attempts")),
                        requests_duration(request, "age_seconds"),
                        json_number_at(request, "waiting") ? "yes" : "no", requests_warnings(request));
    }
    output_table(cells, columns);
}

static int watch(const struct requests_view *view, struct error *error)
{
    const char *route = requests_route("requests", view, error);
    struct gateway_endpoint gateway;

    if (view->as_json || !isatty(STDIN_FILENO))
        error_add(error, "--watch asks a person, so it needs a terminal and no --json. "
                         "A program uses `postern approvals --json`");
    if (error_is_set(error))
        return EXIT_USAGE;
    if (!view->gateway.url &&
        !(state_folder_open(error) && local_gateway_start((struct string_list){0}, &gateway, error)))
        return EXIT_FAILURE;
    int status = gateway_client_open(&view->gateway, &gateway, error);
    if (status == EXIT_SUCCESS)
        watch_run((struct watch_plan){&gateway, route});
    return status;
}

int command_approvals(int argc, char **argv, struct error *error)
{
    struct requests_view view = {0};
    bool watches = false;
    const struct flag flags[] = {REQUESTS_VIEW_FLAGS(&view), {"watch", .is_set = &watches}, {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, NULL);

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    return watches ? watch(&view, error)
                   : requests_list("requests", &view, print_table, "nothing waits for a decision", error);
}
