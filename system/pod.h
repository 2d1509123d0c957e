/* What the injector, the firewall and the sidecar of a Kubernetes pod agree on. */
#pragma once

/* On the pod's loopback. */
enum {
    POD_PROXY_PORT = 3128,
    POD_METRICS_PORT = 3129,
    POD_TRANSPARENT_PORT = 3130, /* where the firewall sends every other TCP connection */
    POD_RESOLVER_PORT = 3131,    /* and every DNS query */
};

/* The pod's annotation, for the CNI plugin: the sidecar's user ID, and words like tcp/8080 for the declared
 * ports. */
#define POD_FIREWALL_ANNOTATION "postern.org/firewall"
#define POD_PORTS_MAX 128

/* Only the sidecar has these. */
#define POD_POLICY_FOLDER "/postern/policy"
#define POD_POLICY_KEY "postern.yaml"
#define POD_SECRETS_FOLDER "/postern/secrets"
#define POD_TOKEN_FOLDER "/postern/token"
#define POD_TOKEN_KEY "token"
#define POD_KEPT_FOLDER "/postern/kept" /* for what must outlast its restart */

/* The sidecar writes it, and the other containers read it. */
#define POD_TRUST_FOLDER "/.postern-trust"
#define POD_TRUST_BUNDLE POD_TRUST_FOLDER "/bundle.pem"
#define POD_TRUST_AUTHORITY POD_TRUST_FOLDER "/authority.pem"
#define POD_TRUST_KEYSTORE POD_TRUST_FOLDER "/java.jks"
#define POD_TRUST_APT POD_TRUST_FOLDER "/apt.conf"
#define POD_TRUST_WGET POD_TRUST_FOLDER "/wgetrc"

#define POD_TOKEN_AUDIENCE "postern.org/gateway"
#define POD_PLACEHOLDER_FORMAT "postern-%s-placeholder"

/* The sidecar's variables. The first four come from the downward API, and the others may be missing. */
#define POD_NAMESPACE "POSTERN_POD_NAMESPACE"
#define POD_NAME "POSTERN_POD_NAME"
#define POD_UID "POSTERN_POD_UID"
#define POD_NODE_ADDRESSES "POSTERN_POD_NODE_ADDRESSES"
#define POD_GATEWAY "POSTERN_POD_GATEWAY"
#define POD_GATEWAY_AUTHORITY "POSTERN_POD_GATEWAY_AUTHORITY"
#define POD_BASE_POLICY "POSTERN_POD_BASE_POLICY"
#define POD_DEFAULT_POLICY "POSTERN_POD_DEFAULT_POLICY"
#define POD_AUTHORITIES "POSTERN_POD_AUTHORITIES"
