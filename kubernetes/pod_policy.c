#include "kubernetes/pod_policy.h"

#include "kubernetes/pod_json.h"
#include "system/pod.h"

static bool fits_a_pod(const struct policy *policy, struct error *error)
{
    if (policy->mode == POLICY_OPEN || policy->inside.host_ports.count > 0)
        error_add(error, "a pod has neither mode: open nor host_ports: use allowlist, and services");
    for (const struct secret *secret = policy->secrets.items;
         secret < policy->secrets.items + policy->secrets.count; secret++) {
        if (!secret->file || !slice_starts_with(slice_of(secret->file), POD_SECRETS_FOLDER "/"))
            error_add(error,
                      "in a pod, the secret %s needs \"file: " POD_SECRETS_FOLDER
                      "/%s\", and the annotation " SECRETS_ANNOTATION ": %s=SECRET/KEY",
                      secret->name, secret->name, secret->name);
    }
    return !error_is_set(error);
}

bool pod_policy_load(const char *name, const char *text, struct policy *policy, struct error *error)
{
    if (!policy_source_load(&(struct policy_source){name, text}, &(struct configuration){.policy = policy},
                            error))
        return false;
    if (fits_a_pod(policy, error))
        return true;
    keys_free_policy(policy);
    return false;
}
