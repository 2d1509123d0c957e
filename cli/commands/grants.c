#include "cli/approvals/requests.h"
#include "cli/commands.h"
#include "cli/output.h"

static const char help[] =
    "[OPTIONS]\n"
    "\n"
    "Lists the grants that apply now, and then the denials. `postern revoke` ends a grant or a denial.\n"
    "\n" REQUESTS_LIST_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern grants --sandbox job-7\n"
    "\n"
    "Exit status: 0 done, 1 no gateway answers, 2 a mistake in the arguments.\n";

static void print_table(const json_t *requests)
{
    struct string_list cells = {0};

    STRING_LIST_ADD(&cells, "SANDBOX", "NAME", "DECISION", "ENDS", "BY", "SIDECAR", "ID");
    size_t columns = cells.count;
    for (size_t i = 0; i < json_array_size(requests); i++) {
        const json_t *request = json_array_get(requests, i);
        enum decision_kind kind = decision_parse_kind(json_text(request, "decision"));
        STRING_LIST_ADD(&cells, requests_sandbox(request), requests_target(request),
                        json_text(request, "decision"),
                        kind == DECISION_ALLOW_TEMPORARY
                            ? arena_format("in %s", requests_duration(request, "seconds_left"))
                            : "with the sandbox",
                        json_text(request, "decided_by"),
                        json_is_false(json_object_get(request, "connected")) ? "away" : "connected",
                        arena_format("%.8s", json_text(request, "request_id")));
    }
    output_table(cells, columns);
}

int command_grants(int argc, char **argv, struct error *error)
{
    struct requests_view view = {0};
    const struct flag flags[] = {REQUESTS_VIEW_FLAGS(&view), {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, NULL);

    return parsed == FLAGS_RUN ? requests_list("grants", &view, print_table, "no decision is in force", error)
                               : flags_exit_status(parsed);
}
