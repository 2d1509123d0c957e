#include "approval/gateway/token_review.h"

#include "base/arena.h"
#include "base/json.h"
#include "system/file.h"
#include "system/pod.h"

#include <stdio.h>

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"
#define USER_PREFIX "system:serviceaccount:"

bool token_review_open(struct token_review_client *client, struct error *error)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    const char *port = getenv("KUBERNETES_SERVICE_PORT");

    *client =
        (struct token_review_client){.api_server.authority_pem = file_read_text(SERVICE_ACCOUNT "/ca.crt")};
    if (!host || !port || !client->api_server.authority_pem[0])
        return error_add(
            error, "--kubernetes is for a gateway that runs in a pod, with its service account's token");
    return gateway_endpoint_parse_url(
        &client->api_server,
        arena_format(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port), error);
}

struct gateway_call *token_review_ask(struct token_review_client *client, const char *token,
                                      gateway_call_callback *on_done, void *owner)
{
    struct arena_mark mark = arena_mark();
    json_t *review = json_pack("{ss ss s{ss s[s]}}", "apiVersion", "authentication.k8s.io/v1", "kind",
                               "TokenReview", "spec", "token", token, "audiences", POD_TOKEN_AUDIENCE);
    struct gateway_call *call =
        gateway_call_start(&client->api_server,
                           (struct gateway_call_plan){"POST", "/apis/authentication.k8s.io/v1/tokenreviews",
                                                      review, file_read_text(SERVICE_ACCOUNT "/token")},
                           on_done, owner);

    arena_release(mark);
    return call;
}

static struct slice first_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_array_get(json_object_get(object, key), 0));

    return slice_of(text ? text : "");
}

struct reviewed_pod token_review_read(const json_t *review)
{
    const json_t *status = json_object_get(review, "status");
    const json_t *user = json_object_get(status, "user");
    const json_t *extra = json_object_get(user, "extra");
    struct slice account = slice_of(json_text(user, "username"));
    struct slice name = first_text(extra, "authentication.kubernetes.io/pod-name");
    struct reviewed_pod pod = {0};

    /* An authenticator that knows nothing of audiences names none. */
    if (!json_is_true(json_object_get(status, "authenticated")) ||
        !slice_equals(first_text(status, "audiences"), POD_TOKEN_AUDIENCE))
        return (struct reviewed_pod){
            "Kubernetes does not know it as a token for the audience " POD_TOKEN_AUDIENCE};
    if (!slice_starts_with(account, USER_PREFIX) || name.length == 0 ||
        !request_id_parse_uuid(first_text(extra, "authentication.kubernetes.io/pod-uid"), &pod.instance))
        return (struct reviewed_pod){"it is not bound to a pod"};
    account = slice_after(account, strlen(USER_PREFIX));
    struct slice namespace = slice_cut(&account, ':');

    snprintf(pod.namespace, sizeof pod.namespace, "%.*s", SLICE_ARGS(namespace));
    snprintf(pod.name, sizeof pod.name, "%.*s", SLICE_ARGS(name));
    return pod;
}
