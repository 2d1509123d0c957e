#include "kubernetes/workload.h"

#include "system/pod.h"

#include <string.h>

static void drop_capability(json_t *dropped, const char *name)
{
    struct string_list names = json_to_strings(dropped);

    if (!string_list_has(names, "ALL") && !string_list_has(names, name))
        json_array_append_new(dropped, json_string(name));
}

/* With NET_RAW it could send below the firewall. With SETUID, or a setuid program, it could become the
 * sidecar's user. */
static bool confine(const json_t *spec, json_t *container)
{
    json_t *security = pod_json_object(container, "securityContext");
    json_t *dropped = pod_json_array(pod_json_object(security, "capabilities"), "drop");

    drop_capability(dropped, "NET_RAW");
    drop_capability(dropped, "SETUID");
    json_object_set_new(security, "allowPrivilegeEscalation", json_false());
    if (!pod_json_security(spec, container, "seccompProfile"))
        json_object_set_new(security, "seccompProfile", json_pack("{ss}", "type", "RuntimeDefault"));
    return dropped != NULL;
}

static void offer(json_t *variables, const char *names, const char *value)
{
    for (struct slice rest = slice_of(names); rest.length > 0;) {
        const char *name = arena_copy(slice_cut(&rest, ' '));

        if (!pod_json_find(variables, "name", name))
            json_array_append_new(variables, json_pack("{ss ss}", "name", name, "value", value));
    }
}

/* The sidecar serves any client without the first three. With them, a refusal comes with its reason. */
static void offer_variables(json_t *variables, struct string_list secrets)
{
    offer(variables, "HTTP_PROXY HTTPS_PROXY http_proxy https_proxy",
          arena_format("http://127.0.0.1:%d", POD_PROXY_PORT));
    offer(variables, "NO_PROXY no_proxy", "localhost,127.0.0.1,::1");
    offer(variables,
          "SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT DENO_CERT AWS_CA_BUNDLE "
          "CARGO_HTTP_CAINFO GRPC_DEFAULT_SSL_ROOTS_FILE_PATH CONDA_SSL_VERIFY",
          POD_TRUST_BUNDLE);
    offer(variables, "NODE_EXTRA_CA_CERTS", POD_TRUST_AUTHORITY);
    offer(variables, "APT_CONFIG", POD_TRUST_APT);
    offer(variables, "SYSTEM_WGETRC", POD_TRUST_WGET);
    offer(variables, "JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore=" POD_TRUST_KEYSTORE);
    for (size_t i = 0; i < secrets.count; i++)
        offer(variables, secrets.items[i], arena_format(POD_PLACEHOLDER_FORMAT, secrets.items[i]));
}

bool workload_adapt(const json_t *spec, json_t *container, struct string_list secrets)
{
    json_t *variables = pod_json_array(container, "env");
    json_t *mounts = pod_json_array(container, "volumeMounts");

    offer_variables(variables, secrets);
    if (!pod_json_find(mounts, "name", TRUST_VOLUME))
        json_array_append_new(mounts, json_pack("{ss ss sb}", "name", TRUST_VOLUME, "mountPath",
                                                POD_TRUST_FOLDER, "readOnly", true));
    return confine(spec, container) && variables && mounts;
}

static void add_port(struct string_list *ports, const char *protocol, const json_t *number)
{
    json_int_t port = json_integer_value(number);

    if (port > 0 && port <= UINT16_MAX)
        string_list_add_once(ports, arena_format("%s/%d", protocol, (int)port));
}

void workload_list_ports(const json_t *container, struct string_list *ports)
{
    static const char *const handlers[] = {"livenessProbe", "readinessProbe", "startupProbe",
                                           "lifecycle.postStart", "lifecycle.preStop"};
    static const char *const calls[] = {"httpGet.port", "tcpSocket.port", "grpc.port"};
    const json_t *port;

    POD_JSON_EACH (port, json_object_get(container, "ports")) {
        const char *protocol = json_text(port, "protocol");

        if (strcmp(protocol, "SCTP") != 0)
            add_port(ports, strcmp(protocol, "UDP") == 0 ? "udp" : "tcp",
                     json_object_get(port, "containerPort"));
    }
    for (size_t i = 0; i < COUNT_OF(handlers) * COUNT_OF(calls); i++)
        add_port(
            ports, "tcp",
            pod_json_at(pod_json_at(container, handlers[i / COUNT_OF(calls)]), calls[i % COUNT_OF(calls)]));
}
