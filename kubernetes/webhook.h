/* The admission webhook's server. It keeps nothing between calls, and needs no right in the cluster. */
#pragma once

#include "approval/gateway/server_tls.h"
#include "kubernetes/own_containers.h"

/* The files are read for each pod, so a change to the chart's ConfigMap or Secret needs no restart. Each may
 * be NULL. */
struct webhook_options {
    struct injection_settings settings;
    const char *gateway_authority_path;
    const char *base_policy_path;
    const char *default_policy_path;
    const char *authorities_path;
    struct server_tls *tls;
    int listener;
};

/* The settings, with what the files hold now. Fails if one cannot be read, or a policy has a mistake. */
MUST_USE bool webhook_read_settings(const struct webhook_options *options,
                                    struct injection_settings *settings, struct error *error);

/* Until SIGTERM or SIGINT. */
void webhook_serve(const struct webhook_options *options);
