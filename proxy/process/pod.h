/* The sidecar's settings in a Kubernetes pod, as system/pod.h describes them. */
#pragma once

#include "approval/client/base_fetch.h"
#include "audit/record.h"
#include "config/policy_source.h"
#include "net/socket_address.h"
#include "system/pod.h"

#define POD_POLICY_FILE POD_POLICY_FOLDER "/" POD_POLICY_KEY

MUST_USE bool pod_read_identity(struct audit_identity *identity, struct error *error);
MUST_USE bool pod_pin_resolver(union socket_address *dns, struct string_list *search_domains,
                               struct error *error);

/* Leaves `gateway` alone if the pod has none. The caller frees it. */
MUST_USE bool pod_read_gateway(struct gateway_endpoint **gateway, struct error *error);

struct fetched_base pod_base_policy(void);

/* With commas between. */
struct slice pod_node_addresses(void);

/* The pod's ConfigMap; or while there is none, the chart's default. */
struct policy_source pod_policy_source(void);

/* Whether the ConfigMap has changed since the last call. */
bool pod_policy_has_changed(void);

/* Those that the injector has put into the other containers' variables, unless the policy fixes its own. */
MUST_USE bool pod_choose_placeholders(struct secrets *secrets, struct error *error);
