/* What the API server sends to the webhook. A pod that is let in has the firewall first, and passes the
 * second step. */
#include "kubernetes/admission.h"
#include "fuzz/target.h"

#include <string.h>

static void check_injected(const json_t *original, const struct injection_settings *settings)
{
    json_t *pod = json_deep_copy(original);
    struct error error = {0};

    HOLDS(injection_apply(pod, settings, 0, &(struct string_list){0}, &error));
    json_t *again = json_deep_copy(pod);

    HOLDS(strcmp(json_text(json_array_get(pod_json_at(pod, "spec.initContainers"), 0), "name"),
                 FIREWALL_CONTAINER) == 0);
    HOLDS(!json_is_true(pod_json_at(pod, "spec.hostNetwork")));
    HOLDS(injection_apply(again, settings, injection_sidecar_uid(pod), &(struct string_list){0}, &error) &&
          json_equal(pod, again));
    json_decref(again);
    json_decref(pod);
}

void target_run(struct slice input)
{
    const struct injection_settings settings = {"postern-sidecar", .base_policy = "version: 1 # $(NAME)",
                                                .has_cni_plugin = input.length % 2};
    struct arena_mark mark = arena_mark();
    json_t *review = json_loadb(input.data, input.length, 0, NULL);
    json_t *answer = admission_answer(input, ADMISSION_MUTATE, &settings);

    if (json_is_true(pod_json_at(answer, "response.allowed")) &&
        strcmp(pod_json_text(review, "request.operation"), "CREATE") == 0)
        check_injected(pod_json_at(review, "request.object"), &settings);
    json_decref(answer);
    json_decref(admission_answer(input, ADMISSION_VALIDATE, &settings));
    json_decref(review);
    arena_release(mark);
}
