#include "kubernetes/manifests.h"

#include "base/notice.h"
#include "system/pod.h"

#include <string.h>

#define FIXED_UID 61234 /* which a pod in a user namespace has too */

struct visit {
    const struct injection_settings *settings;
    const char *policy;
    const char *title;      /* of the document, for messages */
    const char *config_map; /* its name, with `policy` */
    size_t count;
    struct error *error;
};

/* A random ID keeps an image from being built to run as the sidecar's user. Where no image chooses its user,
 * a fixed one is as safe, and the same manifest then always gives the same output. */
static json_int_t uid_for(const json_t *pod)
{
    static const char *const lists[] = {"initContainers", "containers"};
    const json_t *spec = json_object_get(pod, "spec");
    json_int_t earlier = injection_sidecar_uid(pod);
    const json_t *container;

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        POD_JSON_EACH (container, json_object_get(spec, lists[i])) {
            if (!pod_json_security(spec, container, "runAsUser"))
                return earlier == FIXED_UID ? 0 : earlier;
        }
    }
    return earlier ? earlier : FIXED_UID;
}

static void inject_pod(struct visit *visit, json_t *pod)
{
    struct string_list warnings = {0};
    struct error causes = {0};
    json_int_t uid = uid_for(pod);

    if (visit->policy)
        json_object_set_new(pod_json_object(pod_json_object(pod, "metadata"), "annotations"),
                            POLICY_ANNOTATION, json_string(visit->config_map));
    if (uid == 0)
        STRING_LIST_ADD(&warnings,
                        "the sidecar's user ID is random, so each run changes the pod. For the same output "
                        "each time, give every container a runAsUser");
    if (injection_apply(pod, visit->settings, uid, &warnings, &causes)) {
        for (size_t i = 0; i < warnings.count; i++)
            notice("%s: %s", visit->title, warnings.items[i]);
    }
    for (struct slice lines = error_lines(&causes); lines.length > 0;)
        error_add(visit->error, "%s: %s", visit->title, arena_copy(error_next_line(&lines).text));
    error_clear(&causes);
    visit->count++;
}

/* By its shape, so that custom resources need no list here. */
static void inject_templates(struct visit *visit, json_t *value)
{
    const char *key;
    json_t *member;

    POD_JSON_EACH (member, value)
        inject_templates(visit, member);
    json_object_foreach (value, key, member) {
        if (strcasestr(key, "template") && json_is_array(pod_json_at(member, "spec.containers")))
            inject_pod(visit, member);
        else if (strcmp(key, "status") != 0)
            inject_templates(visit, member);
    }
}

static const char *config_map_name(const json_t *document)
{
    const char *name = pod_json_text(document, "metadata.name");
    char *kind = arena_string(json_text(document, "kind"));

    for (char *letter = kind; *letter; letter++)
        *letter = ascii_lower(*letter);
    return name[0]
               ? arena_format("%.180s-%.60s-postern", name, kind)
               : arena_format("%.180s%.60s-postern", pod_json_text(document, "metadata.generateName"), kind);
}

/* Returns how many documents it has put before the one at `index`. One from an earlier injection is replaced.
 */
static size_t add_config_map(json_t *documents, size_t index, const struct visit *visit)
{
    json_t *metadata = json_pack("{ss sO*}", "name", visit->config_map, "namespace",
                                 pod_json_at(json_array_get(documents, index), "metadata.namespace"));
    json_t *config_map = json_pack("{ss ss so s{ss}}", "apiVersion", "v1", "kind", "ConfigMap", "metadata",
                                   metadata, "data", POD_POLICY_KEY, visit->policy);
    const json_t *before = index > 0 ? json_array_get(documents, index - 1) : NULL;

    if (strcmp(json_text(before, "kind"), "ConfigMap") == 0 &&
        json_equal(json_object_get(before, "metadata"), metadata)) {
        json_array_set_new(documents, index - 1, config_map);
        return 0;
    }
    json_array_insert_new(documents, index, config_map);
    return 1;
}

size_t manifests_inject(json_t *documents, const struct injection_settings *settings, const char *policy,
                        struct error *error)
{
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(documents); i++) {
        json_t *document = json_array_get(documents, i);
        const char *kind = json_text(document, "kind");
        const char *name = pod_json_text(document, "metadata.name");
        struct visit visit = {
            settings, policy,
            arena_format("%s %s", kind, name[0] ? name : pod_json_text(document, "metadata.generateName")),
            config_map_name(document), .error = error};

        if (strstr(kind, "List") && json_is_array(json_object_get(document, "items")))
            count += manifests_inject(json_object_get(document, "items"), settings, policy, error);
        else if (strcmp(kind, "Pod") == 0)
            inject_pod(&visit, document);
        else
            inject_templates(&visit, document);
        if (policy && visit.count > 0)
            i += add_config_map(documents, i, &visit);
        count += visit.count;
    }
    return count;
}
