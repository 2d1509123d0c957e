#include "kubernetes/own_containers.h"

#include "init/protocol.h"
#include "system/pod.h"

#define DEFAULT_CONFIG_MAP "postern-policy"
#define TOKEN_SECONDS 3600

static json_t *security_for(json_int_t uid)
{
    return json_pack("{sI sI sb sb sb s{s[s]} s{ss}}", "runAsUser", uid, "runAsGroup", uid, "runAsNonRoot",
                     uid != 0, "readOnlyRootFilesystem", true, "allowPrivilegeEscalation", false,
                     "capabilities", "drop", "ALL", "seccompProfile", "type", "RuntimeDefault");
}

/* A namespace with a quota takes no container without these. The limit on memory is as on Docker. */
static json_t *container_for(const struct injection_settings *settings, const char *name, json_t *command,
                             json_int_t uid)
{
    return json_pack("{ss ss ss so so ss s{s{ss ss} s{ss ss}}}", "name", name, "image", settings->image,
                     "imagePullPolicy", "IfNotPresent", "command", command, "securityContext",
                     security_for(uid), "terminationMessagePolicy", "FallbackToLogsOnError", "resources",
                     "requests", "cpu", "5m", "memory", "16Mi", "limits", "cpu", "1", "memory", "256Mi");
}

json_t *own_containers_firewall(const struct injection_settings *settings, const char *rules)
{
    if (settings->has_cni_plugin)
        return container_for(settings, FIREWALL_CONTAINER, json_pack("[ss]", INIT_PATH, "pod"),
                             CONTAINER_USER);
    json_t *container =
        container_for(settings, FIREWALL_CONTAINER, json_pack("[sss]", INIT_PATH, "pod", rules), 0);

    json_object_set_new(pod_json_at(container, "securityContext.capabilities"), "add",
                        json_pack("[ssss]", "NET_ADMIN", "SETUID", "SETGID", "SETPCAP"));
    return container;
}

/* The kubelet would take $(NAME) for a variable, and $$ for $. */
static void add_value(json_t *variables, const char *name, const char *value)
{
    if (!value)
        return;
    char *escaped = arena_alloc(2 * strlen(value) + 1);

    for (char *end = escaped; *value; *end++ = *value++) {
        if (*value == '$')
            *end++ = '$';
    }
    json_array_append_new(variables,
                          json_pack("{ss so}", "name", name, "value", json_from_any_text(slice_of(escaped))));
}

static json_t *sidecar_variables(const struct injection_settings *settings)
{
    static const char *const fields[][2] = {{POD_NAMESPACE, "metadata.namespace"},
                                            {POD_NAME, "metadata.name"},
                                            {POD_UID, "metadata.uid"},
                                            {POD_NODE_ADDRESSES, "status.hostIPs"}};
    json_t *variables = json_array();

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_array_append_new(variables, json_pack("{ss s{s{ss}}}", "name", fields[i][0], "valueFrom",
                                                   "fieldRef", "fieldPath", fields[i][1]));
    add_value(variables, "POSTERN_LISTEN", arena_format("127.0.0.1:%d", POD_PROXY_PORT));
    add_value(variables, "POSTERN_METRICS",
              arena_format("%s:%d", settings->has_metrics ? "0.0.0.0" : "127.0.0.1", POD_METRICS_PORT));
    add_value(variables, POD_GATEWAY, settings->gateway_url);
    add_value(variables, POD_GATEWAY_AUTHORITY, settings->gateway_authority);
    add_value(variables, POD_BASE_POLICY, settings->base_policy);
    add_value(variables, POD_DEFAULT_POLICY, settings->default_policy);
    add_value(variables, POD_AUTHORITIES, settings->authorities);
    return variables;
}

static json_t *sidecar_mounts(void)
{
    static const struct {
        const char *volume;
        const char *folder;
        bool is_read_only;
    } mounts[] = {{VOLUME_PREFIX "policy", POD_POLICY_FOLDER, true},
                  {SECRETS_VOLUME, POD_SECRETS_FOLDER, true},
                  {VOLUME_PREFIX "token", POD_TOKEN_FOLDER, true},
                  {VOLUME_PREFIX "kept", POD_KEPT_FOLDER, false},
                  {TRUST_VOLUME, POD_TRUST_FOLDER, false}};
    json_t *list = json_array();

    for (size_t i = 0; i < COUNT_OF(mounts); i++)
        json_array_append_new(list, json_pack("{ss ss sb}", "name", mounts[i].volume, "mountPath",
                                              mounts[i].folder, "readOnly", mounts[i].is_read_only));
    return list;
}

/* The hook holds back the next container until the sidecar serves. A startup probe would do so for a whole
 * period. */
json_t *own_containers_sidecar(const struct injection_settings *settings, json_int_t uid)
{
    json_t *container =
        container_for(settings, SIDECAR_CONTAINER, json_pack("[ss]", "/postern-proxy", "--pod"), uid);

    json_object_update_new(container, json_pack("{ss so so s{s{s{s[sss]}}}}", "restartPolicy", "Always",
                                                "env", sidecar_variables(settings), "volumeMounts",
                                                sidecar_mounts(), "lifecycle", "postStart", "exec", "command",
                                                "/postern-proxy", "--pod", "--health"));
    if (settings->has_metrics)
        json_object_set_new(
            container, "ports",
            json_pack("[{ss si}]", "name", "postern-metrics", "containerPort", POD_METRICS_PORT));
    return container;
}

/* A pod waits for a ConfigMap that it has named, and for its key. */
static json_t *policy_source_for(const char *policy)
{
    if (!policy[0])
        return json_pack("{ss sb}", "name", DEFAULT_CONFIG_MAP, "optional", true);
    return json_pack("{ss s[{ss ss}]}", "name", policy, "items", "key", POD_POLICY_KEY, "path",
                     POD_POLICY_KEY);
}

json_t *own_containers_volumes(const char *policy, json_t *secrets)
{
    return json_pack("[{ss so} {ss s{so}} {ss s{s[{s{ss ss si}}]}} {ss s{ss ss}} {ss s{ss ss}}]", "name",
                     VOLUME_PREFIX "policy", "configMap", policy_source_for(policy), "name", SECRETS_VOLUME,
                     "projected", "sources", secrets, "name", VOLUME_PREFIX "token", "projected", "sources",
                     "serviceAccountToken", "path", POD_TOKEN_KEY, "audience", POD_TOKEN_AUDIENCE,
                     "expirationSeconds", TOKEN_SECONDS, "name", VOLUME_PREFIX "kept", "emptyDir", "medium",
                     "Memory", "sizeLimit", "1Mi", "name", TRUST_VOLUME, "emptyDir", "medium", "Memory",
                     "sizeLimit", "16Mi");
}
