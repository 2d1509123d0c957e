#include "kubernetes/admission.h"

#include <openssl/evp.h>
#include <string.h>

#define OWN_CONTAINERS 2

struct outcome {
    json_t *patch; /* may be NULL */
    struct string_list warnings;
    struct error error;
};

static json_t *replacement_of(const json_t *pod, const char *pointer, const char *path)
{
    return json_pack("{ss ss sO}", "op", "add", "path", pointer, "value", pod_json_at(pod, path));
}

static void mutate_new_pod(json_t *pod, const struct injection_settings *settings, struct outcome *outcome)
{
    if (injection_apply(pod, settings, 0, &outcome->warnings, &outcome->error))
        outcome->patch = json_pack(
            "[o o o]", replacement_of(pod, "/metadata/annotations", "metadata.annotations"),
            replacement_of(pod, "/metadata/labels", "metadata.labels"), replacement_of(pod, "/spec", "spec"));
}

static size_t count_ephemeral(const json_t *pod)
{
    return json_array_size(pod_json_at(pod, "spec.ephemeralContainers"));
}

static void mutate_ephemeral(json_t *pod, const json_t *old, struct outcome *outcome)
{
    if (count_ephemeral(pod) > count_ephemeral(old) &&
        injection_apply_to_ephemeral(pod, count_ephemeral(old), &outcome->error))
        outcome->patch =
            json_pack("[o]", replacement_of(pod, "/spec/ephemeralContainers", "spec.ephemeralContainers"));
}

/* The API server has added its defaults to Postern's own containers, so of those only what matters is
 * compared. */
static bool has_same_containers(const json_t *pod, const json_t *other, const char *path, size_t own_count)
{
    static const char *const keys[] = {"name", "image", "command", "securityContext"};
    const json_t *lists[] = {pod_json_at(pod, path), pod_json_at(other, path)};
    bool is_same = json_array_size(lists[0]) == json_array_size(lists[1]);

    for (size_t i = 0; is_same && i < json_array_size(lists[0]); i++) {
        for (size_t k = i < own_count ? 0 : COUNT_OF(keys) - 1; k < COUNT_OF(keys); k++)
            is_same &= json_equal(json_object_get(json_array_get(lists[0], i), keys[k]),
                                  json_object_get(json_array_get(lists[1], i), keys[k]));
    }
    return is_same;
}

/* A pod is right if injecting it again would not change what its containers may do. */
static void validate_new_pod(const json_t *pod, const struct injection_settings *settings,
                             struct outcome *outcome)
{
    json_t *again = json_deep_copy(pod);

    if (injection_apply(again, settings, injection_sidecar_uid(pod), &(struct string_list){0},
                        &outcome->error) &&
        !(has_same_containers(pod, again, "spec.initContainers", OWN_CONTAINERS) &&
          has_same_containers(pod, again, "spec.containers", 0)))
        error_add(
            &outcome->error,
            "another webhook has changed its containers after Postern's, or has put one before the firewall");
    json_decref(again);
}

static void validate_ephemeral(const json_t *pod, const json_t *old, struct outcome *outcome)
{
    json_t *again = json_deep_copy(pod);

    if (injection_apply_to_ephemeral(again, count_ephemeral(old), &outcome->error) &&
        count_ephemeral(pod) > 0 &&
        !json_equal(pod_json_at(pod, "spec.ephemeralContainers"),
                    pod_json_at(again, "spec.ephemeralContainers")))
        error_add(&outcome->error, "another webhook has changed an ephemeral container after Postern's");
    json_decref(again);
}

/* The sidecar's user is known by now, and a new image could have been built to run as that one. */
static void validate_images(const json_t *pod, const json_t *old, const char *list, size_t own_count,
                            struct outcome *outcome)
{
    const json_t *container;

    POD_JSON_EACH (container, pod_json_at(pod, list)) {
        if (strcmp(json_text(container, "image"),
                   json_text(json_array_get(pod_json_at(old, list), container_index), "image")) == 0)
            continue;
        if (container_index < own_count)
            error_add(&outcome->error, "the image of %s cannot be changed: make a new pod",
                      json_text(container, "name"));
        else if (!pod_json_security(json_object_get(pod, "spec"), container, "runAsUser"))
            error_add(&outcome->error,
                      "the image of %s cannot be changed, as it has no runAsUser: make a new pod",
                      json_text(container, "name"));
    }
}

static void decide(const json_t *request, enum admission_step step, const struct injection_settings *settings,
                   struct outcome *outcome)
{
    json_t *pod = json_object_get(request, "object");
    const json_t *old = json_object_get(request, "oldObject");
    bool is_ephemeral = strcmp(json_text(request, "subResource"), "ephemeralcontainers") == 0;

    if (strcmp(pod_json_text(request, "kind.kind"), "Pod") != 0 ||
        !json_is_object(json_object_get(pod, "spec"))) {
        error_add(&outcome->error, "this webhook takes only pods");
    } else if (strcmp(json_text(request, "operation"), "CREATE") == 0) {
        if (step == ADMISSION_MUTATE)
            mutate_new_pod(pod, settings, outcome);
        else
            validate_new_pod(pod, settings, outcome);
    } else if (!injection_sidecar_uid(old)) {
        return; /* it is older than its namespace's label */
    } else if (is_ephemeral && step == ADMISSION_MUTATE) {
        mutate_ephemeral(pod, old, outcome);
    } else if (is_ephemeral) {
        validate_ephemeral(pod, old, outcome);
    } else {
        validate_images(pod, old, "spec.initContainers", OWN_CONTAINERS, outcome);
        validate_images(pod, old, "spec.containers", 0, outcome);
    }
}

static json_t *in_base64(const json_t *patch)
{
    char *text = json_dumps(patch, JSON_COMPACT);
    size_t length = text ? strlen(text) : 0;
    char *encoded = arena_alloc(4 * (length / 3 + 1) + 1);

    EVP_EncodeBlock((unsigned char *)encoded, (const unsigned char *)text, (int)length);
    free(text);
    return json_string(encoded);
}

static json_t *response_for(const char *uid, const struct outcome *outcome)
{
    struct string_list causes = {0};

    for (struct slice lines = error_lines(&outcome->error); lines.length > 0;)
        STRING_LIST_ADD(&causes, arena_copy(error_next_line(&lines).text));
    if (causes.count > 0)
        return json_pack("{ss sb s{si so}}", "uid", uid, "allowed", false, "status", "code", 403, "message",
                         json_from_any_text(slice_of(string_list_join(causes, "; "))));
    if (!outcome->patch)
        return json_pack("{ss sb}", "uid", uid, "allowed", true);
    return json_pack("{ss sb ss so so*}", "uid", uid, "allowed", true, "patchType", "JSONPatch", "patch",
                     in_base64(outcome->patch), "warnings", json_from_strings(outcome->warnings));
}

json_t *admission_answer(struct slice review, enum admission_step step,
                         const struct injection_settings *settings)
{
    json_t *parsed = json_loadb(review.data, review.length, JSON_REJECT_DUPLICATES, NULL);
    const json_t *request = json_object_get(parsed, "request");
    struct outcome outcome = {0};
    json_t *answer = NULL;

    if (json_text(request, "uid")[0]) {
        decide(request, step, settings, &outcome);
        answer = json_pack("{ss ss so}", "apiVersion", "admission.k8s.io/v1", "kind", "AdmissionReview",
                           "response", response_for(json_text(request, "uid"), &outcome));
    }
    error_clear(&outcome.error);
    json_decref(outcome.patch);
    json_decref(parsed);
    return answer;
}
