/* The sidecar's settings in a Kubernetes pod, as system/pod.h describes them. */
#pragma once

#include "config/policy_source.h"
#include "system/pod.h"

#define POD_POLICY_FILE POD_POLICY_FOLDER "/" POD_POLICY_KEY

struct options;

MUST_USE bool pod_read_settings(struct options *options, struct error *error);

/* The pod's ConfigMap; or while there is none, the chart's default. */
struct policy_source pod_policy_source(const struct options *options);

/* Whether the ConfigMap has changed since the last call. */
bool pod_policy_has_changed(void);

/* Those that the injector has put into the other containers' variables, unless the policy fixes its own. */
MUST_USE bool pod_choose_placeholders(struct secrets *secrets, struct error *error);
