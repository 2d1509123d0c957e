/* What the commands that list and decide requests share. A request is as the gateway's API gives it. */
#pragma once

#include "cli/approvals/gateway_client.h"
#include "policy/grant_table.h"
#include "program/flags.h"

#define REQUESTS_LIST_HELP \
    "  --sandbox NAME         only this sandbox's\n" \
    "  --json                 print one array of objects\n" GATEWAY_CHOICE_HELP

struct requests_view {
    struct gateway_choice gateway;
    const char *sandbox;
    bool as_json;
};

/* clang-format off */
#define REQUESTS_VIEW_FLAGS(view) \
    GATEWAY_CHOICE_FLAGS(&(view)->gateway), \
    {"sandbox", .value = &(view)->sandbox}, \
    {"json", .is_set = &(view)->as_json}
/* clang-format on */

/* Each of these texts is in the arena. */
const char *requests_target(const json_t *request);
const char *requests_duration(const json_t *request, const char *key);
const char *requests_warnings(const json_t *request);

/* The route of a list, for all sandboxes or the view's. NULL, and says why, for a name that is none. */
const char *requests_route(const char *list, const struct requests_view *view);

/* Prints a list as JSON, or with `print`, or says `if_empty`. Returns the exit status. */
int requests_list(const char *list, const struct requests_view *view, void (*print)(const json_t *requests),
                  const char *if_empty, struct error *error);

/* Says what is wrong unless there is an id, and each is one. */
MUST_USE bool requests_check_ids(struct string_list ids);

/* Says what it has done, or why not. Returns whether the decision is in force. */
bool requests_decide(const struct gateway_endpoint *remote, const char *id, enum decision_kind kind);
