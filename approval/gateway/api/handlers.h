/* The handlers of the routes in router.c. Each is in the file that its prefix names. */
#pragma once

#include "approval/gateway/api/api_request.h"

/* For sidecars. A report has all of a sandbox's undecided requests, and says whether it is frozen. */
api_handler reports_put;
api_handler decisions_poll;
api_handler summaries_put;
api_handler base_policy_get;
api_handler pods_enrol;

/* For which a pod that has enrolled need not have called. One that is not connected has ended. */
#define PODS_GRACE_MS 10000

/* For people. */
api_handler sandboxes_list;
api_handler sandboxes_enrol;
api_handler sandboxes_end;
api_handler sandboxes_stop;
api_handler decisions_make;
api_handler revocations_of_one;
api_handler revocations_of_a_host;
api_handler revocations_undo;
api_handler freezes_list;
api_handler freezes_decide;
api_handler listings_gateway;
api_handler listings_changes;
api_handler listings_requests;
api_handler listings_request; /* by its id, or the start of it */
api_handler listings_grants;
api_handler listings_history;
api_handler activity_get;
api_handler users_list;
api_handler users_add;
api_handler users_remove;
api_handler monitoring_metrics;
api_handler monitoring_health;

/* What handlers share. In a reply, a status of 0 says that all is well. */
struct reply listings_find_request(struct api_request *call, const char *prefix);
struct reply base_policy_check_grant(struct api_request *call, const json_t *request);
void base_policy_revoke_forbidden(struct gateway *gateway); /* if it has changed */
json_int_t base_policy_cap_ttl(const struct gateway *gateway, json_int_t grant_ttl);
void sandboxes_end_if_dead(struct gateway *gateway, const char *instance);

/* Finds the path's request, checks that the caller may decide it, and calls `act`. */
typedef struct reply decisions_action(struct api_request *call, const json_t *request, const char *by);
struct reply decisions_act(struct api_request *call, decisions_action *act);
