#include "kubernetes/injection.h"

#include "base/random_id.h"
#include "kubernetes/workload.h"
#include "system/pod.h"

#include <string.h>

#define NOBODY 65534
#define WRONG_TYPE \
    "a key of the pod or of a container has the wrong type, such as a mapping where a list must be"

json_int_t injection_sidecar_uid(const json_t *pod)
{
    const json_t *containers = pod_json_at(pod, "spec.initContainers");

    if (!pod_json_find(containers, "name", FIREWALL_CONTAINER))
        return 0;
    return json_integer_value(
        pod_json_at(pod_json_find(containers, "name", SIDECAR_CONTAINER), "securityContext.runAsUser"));
}

/* A pod in a user namespace has only 65,536 of them. */
static json_int_t random_uid(const json_t *spec)
{
    json_int_t random = strtoll(arena_format("%.12s", random_id().text), NULL, 16);

    return json_is_false(json_object_get(spec, "hostUsers")) ? 20000 + random % 40000
                                                             : 1100000000 + random % 1000000000;
}

static void remove_named(json_t *list, const char *name)
{
    for (size_t i = json_array_size(list); i-- > 0;) {
        if (strcmp(json_text(json_array_get(list, i), "name"), name) == 0)
            json_array_remove(list, i);
    }
}

static void remove_earlier_injection(json_t *spec)
{
    json_t *volumes = own_containers_volumes("", json_array());
    const json_t *volume;

    remove_named(json_object_get(spec, "initContainers"), FIREWALL_CONTAINER);
    remove_named(json_object_get(spec, "initContainers"), SIDECAR_CONTAINER);
    POD_JSON_EACH (volume, volumes)
        remove_named(json_object_get(spec, "volumes"), json_text(volume, "name"));
    json_decref(volumes);
}

static bool is_word(struct slice text, const char *alphabet)
{
    return text.length > 0 && text.length <= 200 && text.data[0] != '.' &&
           slice_span(text, alphabet) == text.length;
}

/* The annotation is like GITHUB_TOKEN=github/token, with commas between. Returns the sources of the sidecar's
 * volume. */
static json_t *read_secrets(const char *annotation, struct error *error)
{
    json_t *sources = json_array();

    for (struct slice rest = slice_trim(slice_of(annotation)); rest.length > 0;) {
        struct slice entry = slice_trim(slice_cut(&rest, ','));
        struct slice key = entry;
        struct slice variable = slice_trim(slice_cut(&key, '='));
        struct slice secret = slice_trim(slice_cut(&key, '/'));

        if (is_word(variable, ASCII_ALPHANUMERICS "_") && is_word(secret, ASCII_ALPHANUMERICS ".-") &&
            is_word(key, ASCII_ALPHANUMERICS "._-"))
            json_array_append_new(sources,
                                  json_pack("{s{ss s[{ss ss}]}}", "secret", "name", arena_copy(secret),
                                            "items", "key", arena_copy(key), "path", arena_copy(variable)));
        else
            error_add(error,
                      SECRETS_ANNOTATION
                      " cannot have \"%.80s\": write VARIABLE=SECRET/KEY, with commas between",
                      arena_copy(entry));
    }
    return sources;
}

static void adapt_containers(json_t *pod, const char *list, size_t first, const json_t *secrets,
                             json_int_t uid, struct error *error)
{
    const json_t *spec = json_object_get(pod, "spec");
    struct sidecar_rights rights = {uid};
    struct string_list variables = {0};
    const json_t *source;
    json_t *container;

    POD_JSON_EACH (source, secrets) {
        STRING_LIST_ADD(&rights.secrets, pod_json_text(source, "secret.name"));
        STRING_LIST_ADD(&variables,
                        json_text(json_array_get(pod_json_at(source, "secret.items"), 0), "path"));
    }
    if (strcmp(list, "containers") == 0)
        refusals_check_spec(spec, &rights, error);
    for (size_t i = first; (container = json_array_get(json_object_get(spec, list), i)); i++) {
        refusals_check_container(spec, container, &rights, error);
        if (!workload_adapt(spec, container, variables))
            error_add(error, WRONG_TYPE);
    }
}

static const char *rules_for(const json_t *spec, const struct injection_settings *settings, json_int_t uid,
                             struct error *error)
{
    struct string_list words = {0};
    const json_t *container;

    STRING_LIST_ADD(&words, arena_format("%lld", uid));
    if (settings->has_metrics)
        STRING_LIST_ADD(&words, arena_format("tcp/%d", POD_METRICS_PORT));
    POD_JSON_EACH (container, json_object_get(spec, "initContainers"))
        workload_list_ports(container, &words);
    POD_JSON_EACH (container, json_object_get(spec, "containers"))
        workload_list_ports(container, &words);
    if (words.count > 1 + POD_PORTS_MAX)
        error_add(error, "the pod has more than %d ports", POD_PORTS_MAX);
    return string_list_join(words, " ");
}

static void warn_of_roots(const json_t *spec, struct string_list *warnings)
{
    const json_t *container;

    POD_JSON_EACH (container, json_object_get(spec, "containers")) {
        if (!json_integer_value(pod_json_security(spec, container, "runAsUser")) &&
            !json_is_true(pod_json_security(spec, container, "runAsNonRoot")))
            STRING_LIST_ADD(warnings, arena_format("the container %.63s cannot switch user under Postern. If "
                                                   "its image does that, set runAsUser",
                                                   json_text(container, "name")));
    }
}

static void warn_of_unknown_annotations(json_t *annotations, struct string_list *warnings)
{
    const char *key;
    json_t *value;

    json_object_foreach (annotations, key, value) {
        if (slice_starts_with(slice_of(key), "postern.org/") && strcmp(key, POLICY_ANNOTATION) != 0 &&
            strcmp(key, SECRETS_ANNOTATION) != 0 && strcmp(key, POD_FIREWALL_ANNOTATION) != 0)
            STRING_LIST_ADD(warnings,
                            arena_format("the annotation %.80s has no effect: there are " POLICY_ANNOTATION
                                         " and " SECRETS_ANNOTATION,
                                         key));
    }
}

bool injection_apply(json_t *pod, const struct injection_settings *settings, json_int_t uid,
                     struct string_list *warnings, struct error *error)
{
    json_t *spec = json_object_get(pod, "spec");
    json_t *metadata = pod_json_object(pod, "metadata");
    json_t *annotations = pod_json_object(metadata, "annotations");
    json_t *labels = pod_json_object(metadata, "labels");
    json_t *first = pod_json_array(spec, "initContainers");
    json_t *volumes = pod_json_array(spec, "volumes");

    if (!annotations || !labels || !first || !volumes ||
        json_array_size(json_object_get(spec, "containers")) == 0)
        return error_add(error, "the pod has no containers, or " WRONG_TYPE);
    if (injection_sidecar_uid(pod))
        remove_earlier_injection(spec);
    uid = uid ? uid : random_uid(spec);
    json_t *secrets = read_secrets(json_text(annotations, SECRETS_ANNOTATION), error);

    adapt_containers(pod, "initContainers", 0, secrets, uid, error);
    adapt_containers(pod, "containers", 0, secrets, uid, error);
    const char *rules = rules_for(spec, settings, uid, error);
    json_t *own_volumes = own_containers_volumes(json_text(annotations, POLICY_ANNOTATION), secrets);

    json_array_extend(volumes, own_volumes);
    json_decref(own_volumes);
    json_array_insert_new(first, 0, own_containers_sidecar(settings, uid));
    json_array_insert_new(first, 0, own_containers_firewall(settings, rules));
    json_object_set_new(labels, INJECTED_LABEL, json_string("true"));

    /* The plugin must leave a pod alone that sets up its own. */
    if (settings->has_cni_plugin)
        json_object_set_new(annotations, POD_FIREWALL_ANNOTATION, json_string(rules));
    else
        json_object_del(annotations, POD_FIREWALL_ANNOTATION);
    warn_of_roots(spec, warnings);
    warn_of_unknown_annotations(annotations, warnings);
    return !error_is_set(error);
}

bool injection_apply_to_ephemeral(json_t *pod, size_t first, struct error *error)
{
    const json_t *spec = json_object_get(pod, "spec");
    const json_t *secrets = pod_json_at(
        pod_json_find(json_object_get(spec, "volumes"), "name", SECRETS_VOLUME), "projected.sources");
    json_t *container;

    adapt_containers(pod, "ephemeralContainers", first, secrets, injection_sidecar_uid(pod), error);

    /* The sidecar's user is known by now, so the image must not choose. */
    for (size_t i = first; (container = json_array_get(json_object_get(spec, "ephemeralContainers"), i));
         i++) {
        if (!pod_json_security(spec, container, "runAsUser"))
            json_object_set_new(
                json_object_get(container, "securityContext"), "runAsUser",
                json_integer(json_is_true(pod_json_security(spec, container, "runAsNonRoot")) ? NOBODY : 0));
    }
    return !error_is_set(error);
}
