/* The admission webhook's server. It keeps nothing between calls, and needs no right in the cluster. */
#pragma once

#include "approval/gateway/server_tls.h"
#include "kubernetes/own_containers.h"

/* Each path may be NULL. */
struct webhook_options {
    struct injection_settings settings;
    const char *gateway_authority_path;
    const char *base_policy_path;
    const char *default_policy_path;
    const char *authorities_path;
    struct server_tls *tls;
    int listener;
};

/*
 * Reads the files into the settings, and fails if one has a mistake. Only the gateway's authority is read
 * again later, so after an upgrade with a mistake the old replicas go on.
 */
MUST_USE bool webhook_read_settings(struct webhook_options *options, struct error *error);

/* Until SIGTERM or SIGINT. */
void webhook_serve(const struct webhook_options *options);
