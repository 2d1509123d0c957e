/* A pod enrols itself. Kubernetes says which pod it is, so it can neither choose its name nor speak for
 * another. */
#include "approval/gateway/api/handlers.h"
#include "approval/gateway/store/sandbox_table.h"
#include "approval/gateway/store/user_table.h"
#include "audit/record.h"

#include <stdio.h>

#define TOKEN_MIN 32
#define POD_TOKEN_MAX (16 * KIB)

/* Anyone may call, and each call is one to the API server. */
#define REVIEWS_AT_ONCE 64

struct review {
    struct api_job job;
    struct token_review_client *client;
    struct gateway_call *asking;
    struct reviewed_pod pod;
    char failure[sizeof((struct gateway_call_result *)0)->failure];
};

static void release(struct api_job *job)
{
    struct review *review = CONTAINER_OF(job, struct review, job);

    gateway_call_cancel(review->asking);
    review->client->open_calls--;
    free(review);
}

static void on_reviewed(void *owner, const struct gateway_call_result *result)
{
    struct review *review = owner;

    review->asking = NULL;
    review->pod = token_review_read(result->body);
    snprintf(review->failure, sizeof review->failure, "%s", result->failure);
    review->job.job.on_done(&review->job.job);
}

static struct reply begin_review(struct api_request *call, struct token_review_client *client)
{
    struct review *review = client->open_calls < REVIEWS_AT_ONCE ? calloc(1, sizeof *review) : NULL;

    if (review)
        review->asking = token_review_ask(client, json_text(call->body, "pod_token"), on_reviewed, review);
    if (!review || !review->asking) {
        free(review);
        return api_request_refuse(429, "too_many_calls", "many pods are enrolling just now: try again");
    }
    review->client = client;
    review->job.release = release;
    client->open_calls++;
    return api_request_await_job(call, &review->job);
}

static struct reply enrol(struct api_request *call, const struct reviewed_pod *pod)
{
    struct database *database = call->gateway->database;
    struct digest digest = sha256_of(slice_of(json_text(call->body, "token")));
    json_t *user = user_table_find_by_token(database, digest.text);
    bool is_a_users = user != NULL;
    char name[sizeof pod->namespace + sizeof pod->name];

    json_decref(user);
    snprintf(name, sizeof name, "%s.%s", pod->namespace, pod->name);
    name[SANDBOX_ID_MAX] = '\0';
    if (is_a_users ||
        !sandbox_table_enrol_pod(database, pod->instance.text, name, digest.text, pod->namespace))
        return api_request_refuse(409, "conflict", "the instance or the token is taken");
    sandbox_table_connect(database, pod->instance.text, PODS_GRACE_MS);
    gateway_state_notify(call->gateway, pod->instance.text);
    return api_request_answer(json_pack("{ss ss}", "instance", pod->instance.text, "name", name));
}

struct reply pods_enrol(struct api_request *call)
{
    struct token_review_client *client = call->gateway->options->kubernetes;
    struct slice token = slice_of(json_text(call->body, "token"));
    size_t pod_token_length = strlen(json_text(call->body, "pod_token"));

    if (!client)
        return api_request_refuse(403, "forbidden", "it takes no pods: start it with --kubernetes");
    if (token.length < TOKEN_MIN || token.length > GATEWAY_TOKEN_MAX ||
        slice_span(token, GATEWAY_TOKEN_ALPHABET) < token.length || pod_token_length == 0 ||
        pod_token_length > POD_TOKEN_MAX)
        return api_request_invalid(
            "token must be one word of 32 to 512 characters, and pod_token the pod's projected token");
    if (!call->job)
        return begin_review(call, client);
    const struct review *review = CONTAINER_OF(call->job, struct review, job);

    if (review->failure[0])
        return api_request_refuse(503, "kubernetes", "it cannot ask Kubernetes about the token: %.160s",
                                  review->failure);
    if (review->pod.refusal)
        return api_request_refuse(401, "bad_token", "the pod's token is refused: %s", review->pod.refusal);
    return enrol(call, &review->pod);
}
