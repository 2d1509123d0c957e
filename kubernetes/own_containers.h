/* The two containers that Postern puts first in a pod, and their volumes. */
#pragma once

#include "kubernetes/pod_json.h"

/* Each text but the first may be NULL. */
struct injection_settings {
    const char *image;
    const char *gateway_url;
    const char *gateway_authority; /* these four are what their files hold */
    const char *base_policy;
    const char *default_policy;
    const char *authorities;
    bool has_cni_plugin;
    bool has_metrics;
};

/* `rules` is as in POD_FIREWALL_ANNOTATION. */
json_t *own_containers_firewall(const struct injection_settings *settings, const char *rules);
json_t *own_containers_sidecar(const struct injection_settings *settings, json_int_t uid);

/* `policy` is a ConfigMap's name, or "". It takes over `secrets`, the sources of a projected volume. */
json_t *own_containers_volumes(const char *policy, json_t *secrets);
