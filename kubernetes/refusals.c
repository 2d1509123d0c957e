#include "kubernetes/refusals.h"

#include "system/pod.h"

#include <string.h>

static bool is_among(const char *word, const char *words)
{
    return word[0] && !strchr(word, ' ') && strstr(words, arena_format(" %s ", word));
}

static void check_secret(const char *user, const char *secret, const struct sidecar_rights *rights,
                         struct error *error)
{
    if (secret[0] && string_list_has(rights->secrets, secret))
        error_add(error,
                  "%s uses the Secret %s, which " SECRETS_ANNOTATION
                  " keeps for the sidecar alone: remove one of the two",
                  user, secret);
}

/* The other kinds are the node's files, or storage that the node fetches from an address that the pod names.
 */
static void check_volume(json_t *volume, const struct sidecar_rights *rights, struct error *error)
{
    static const char harmless[] =
        " name configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret ";
    const char *user = arena_format("the volume %s", json_text(volume, "name"));
    const json_t *source;
    const char *kind;
    json_t *value;

    if (slice_starts_with(slice_of(json_text(volume, "name")), VOLUME_PREFIX))
        error_add(
            error,
            "%s has a name that Postern keeps for itself: choose one that does not begin with " VOLUME_PREFIX,
            user);
    json_object_foreach (volume, kind, value) {
        if (!is_among(kind, harmless))
            error_add(error, "%s is of the kind %s, which leads out of the pod: use a persistentVolumeClaim",
                      user, kind);
    }
    check_secret(user, pod_json_text(volume, "secret.secretName"), rights, error);
    POD_JSON_EACH (source, pod_json_at(volume, "projected.sources")) {
        check_secret(user, pod_json_text(source, "secret.name"), rights, error);
        if (strcmp(pod_json_text(source, "serviceAccountToken.audience"), POD_TOKEN_AUDIENCE) == 0)
            error_add(error,
                      "%s has a token for Postern's gateway, which only the sidecar may hold: remove it",
                      user);
    }
}

void refusals_check_spec(const json_t *spec, const struct sidecar_rights *rights, struct error *error)
{
    static const char *const shared[][2] = {
        {"hostNetwork", "puts the pod on the node's network, which has no firewall"},
        {"hostPID", "shows the pod the node's processes"},
        {"hostIPC", "lets the pod talk to the node's processes"},
        {"shareProcessNamespace", "shows every container the sidecar's process"}};
    json_t *volume;

    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        if (json_is_true(json_object_get(spec, shared[i][0])))
            error_add(error, "%s %s: remove it", shared[i][0], shared[i][1]);
    }
    if (strcmp(pod_json_text(spec, "os.name"), "windows") == 0)
        error_add(error, "Postern's firewall needs Linux, and this pod is for Windows");
    POD_JSON_EACH (volume, json_object_get(spec, "volumes"))
        check_volume(volume, rights, error);
}

static void check_capabilities(const char *user, const json_t *container, struct error *error)
{
    static const char harmless[] = " AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD "
                                   "NET_BIND_SERVICE SETFCAP SETGID SETPCAP SYS_CHROOT ";
    struct string_list added = json_to_strings(pod_json_at(container, "securityContext.capabilities.add"));

    for (size_t i = 0; i < added.count; i++) {
        if (strcasestr(added.items[i], "SETUID"))
            error_add(error,
                      "%s adds SETUID, and so could become the sidecar's user. If its image starts as root "
                      "and switches user, set runAsUser to that user instead",
                      user);
        else if (!is_among(added.items[i], harmless))
            error_add(error,
                      "%s adds the capability %s, with which it could get round the firewall: remove it",
                      user, added.items[i]);
    }
}

static void check_security(const char *user, const json_t *spec, const json_t *container,
                           const struct sidecar_rights *rights, struct error *error)
{
    const char *profile = json_string_value(pod_json_security(spec, container, "seccompProfile.type"));

    if (json_is_true(pod_json_at(container, "securityContext.privileged")))
        error_add(error, "%s is privileged, and so could remove the firewall: remove that", user);
    if (json_is_true(pod_json_at(container, "securityContext.allowPrivilegeEscalation")))
        error_add(error,
                  "%s allows privilege escalation, so a setuid program could make it the sidecar's user: "
                  "remove that. If its image starts as root and switches user, set runAsUser to that user",
                  user);
    if (strcmp(pod_json_text(container, "securityContext.procMount"), "Unmasked") == 0)
        error_add(error,
                  "%s has an unmasked /proc, in which it could change the pod's network: remove procMount",
                  user);
    if (profile && strcmp(profile, "Unconfined") == 0)
        error_add(error,
                  "%s has no seccomp profile, and so could open a vsock, which no firewall sees: use "
                  "RuntimeDefault",
                  user);
    if (json_integer_value(pod_json_security(spec, container, "runAsUser")) == rights->uid)
        error_add(error, "%s runs as the sidecar's user, whom the firewall lets out: choose another", user);
    check_capabilities(user, container, error);
}

/* The kubelet makes these calls itself, from the node. */
static void check_calls(const char *user, const json_t *container, struct error *error)
{
    static const char *const handlers[] = {"livenessProbe", "readinessProbe", "startupProbe",
                                           "lifecycle.postStart", "lifecycle.preStop"};

    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        const json_t *handler = pod_json_at(container, handlers[i]);

        if (pod_json_text(handler, "httpGet.host")[0] || pod_json_text(handler, "tcpSocket.host")[0])
            error_add(error, "%s has a %s with a host, which the node would call for it: remove the host",
                      user, handlers[i]);
    }
}

void refusals_check_container(const json_t *spec, const json_t *container,
                              const struct sidecar_rights *rights, struct error *error)
{
    const char *name = json_text(container, "name");
    const char *user = arena_format("the container %s", name);
    const json_t *item;

    if (strcmp(name, SIDECAR_CONTAINER) == 0 || strcmp(name, FIREWALL_CONTAINER) == 0)
        error_add(error, "%s has a name that Postern keeps for itself: choose another", user);
    if (strcmp(json_text(container, "targetContainerName"), SIDECAR_CONTAINER) == 0)
        error_add(error, "%s would see the sidecar's process: choose another target", user);
    check_security(user, spec, container, rights, error);
    check_calls(user, container, error);
    POD_JSON_EACH (item, json_object_get(container, "volumeMounts")) {
        const char *volume = json_text(item, "name");

        if (slice_starts_with(slice_of(volume), VOLUME_PREFIX) &&
            !(strcmp(volume, TRUST_VOLUME) == 0 && json_is_true(json_object_get(item, "readOnly"))))
            error_add(error, "%s mounts %s, which is the sidecar's: remove the mount", user, volume);
    }
    POD_JSON_EACH (item, json_object_get(container, "env"))
        check_secret(user, pod_json_text(item, "valueFrom.secretKeyRef.name"), rights, error);
    POD_JSON_EACH (item, json_object_get(container, "envFrom"))
        check_secret(user, pod_json_text(item, "secretRef.name"), rights, error);
    POD_JSON_EACH (item, json_object_get(container, "ports")) {
        json_int_t port = json_number_at(item, "containerPort");

        if (port >= POD_PROXY_PORT && port <= POD_RESOLVER_PORT)
            error_add(error, "%s has the port %d, and the sidecar needs %d to %d: choose another", user,
                      (int)port, POD_PROXY_PORT, POD_RESOLVER_PORT);
    }
}
