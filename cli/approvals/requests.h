/* What the commands that list and decide requests share. A request is as the gateway's API gives it. */
#pragma once

#include "cli/approvals/gateway_client.h"
#include "policy/grant_table.h"
#include "program/flags.h"

#define REQUESTS_LIST_HELP \
    "  --sandbox NAME         only this sandbox\n" \
    "  --json                 print a JSON array\n" GATEWAY_CHOICE_HELP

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
const char *requests_sandbox(const json_t *request); /* with its owner, on a team's gateway */
const char *requests_duration(const json_t *request, const char *key);
const char *requests_warnings(const json_t *request);

/* The route of a list, for all sandboxes or the view's. NULL for an invalid name. */
const char *requests_route(const char *list, const struct requests_view *view, struct error *error);

/* Prints a list as JSON, or with `print`, or says `if_empty`. Returns the exit status. */
int requests_list(const char *list, const struct requests_view *view, void (*print)(const json_t *requests),
                  const char *if_empty, struct error *error);

/* Checks that there are ids and that each is well formed. Then as gateway_client_open. */
MUST_USE int requests_open(const struct gateway_choice *choice, struct string_list ids,
                           struct gateway_endpoint *gateway, struct error *error);

/* Returns whether the decision is in force, and if so tells the operator. */
bool requests_decide(const struct gateway_endpoint *gateway, const char *id, enum decision_kind kind,
                     struct error *error);
