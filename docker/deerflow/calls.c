#include "docker/deerflow/calls.h"

#include "program/message.h"

#define DEFAULT_TTL "300"

static json_t *failure(int status, const char *error)
{
    return json_pack("{si ss}", "status", status, "error", error);
}

/* Takes over `value`. The answer waits for the sidecar, so that a retry meets the new state. */
static json_t *success(struct channel_link *link, json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    json_t *answer =
        text && link_sync(link) ? json_pack("{si ss}", "status", EXIT_SUCCESS, "output", text) : NULL;

    free(text);
    json_decref(value);
    return answer;
}

static bool is_due(const struct request *request)
{
    return (request->state == REQUEST_NEW || request->state == REQUEST_DUE_AGAIN) &&
           request->decision.kind == DECISION_NONE;
}

/* The sidecar forgets a denial, so a retry raises it anew. One that has a card stays open for that card. */
static void pass_over(struct channel_link *link, struct request *request, const char *by)
{
    if (request->state == REQUEST_NEW)
        link_decide(link, request, DECISION_DENY, 0, by);
    request->state = request->state == REQUEST_NEW ? REQUEST_DROPPED : REQUEST_SHOWN;
}

static json_t *show_oldest(struct channel_link *link)
{
    json_t *shown = json_array();

    for (size_t i = 0; i < link->requests.count; i++) {
        struct request *request = &link->requests.items[i];
        if (is_due(request) && json_array_size(shown) > 0)
            pass_over(link, request, "nobody (DeerFlow showed another)");
        else if (is_due(request))
            json_array_append_new(shown, requests_show(request));
    }
    return success(link, shown);
}

static json_t *deny_unshown(struct channel_link *link)
{
    json_int_t count = 0;

    for (size_t i = 0; i < link->requests.count; i++) {
        if (is_due(&link->requests.items[i])) {
            pass_over(link, &link->requests.items[i], "DeerFlow (deny-pending)");
            count++;
        }
    }
    return success(link, json_integer(count));
}

static json_t *decide(struct channel_link *link, const char *id, enum decision_kind kind, const char *ttl)
{
    const struct request *request = requests_find(&link->requests, id);
    uint64_t seconds;

    if (kind >= DECISION_REVOKE)
        return failure(EXIT_USAGE, "the decision must be deny, allow_temporary or allow_sandbox");
    if (!slice_to_number(slice_of(ttl), POLICY_GRANT_TTL_MAX, &seconds) ||
        (seconds == 0 && kind == DECISION_ALLOW_TEMPORARY))
        return failure(EXIT_USAGE, "--ttl must be from 1 to 3600");
    if (!request || request->state == REQUEST_DROPPED)
        return failure(EXIT_USAGE, "there is no such request");
    if (request->decision.kind != DECISION_NONE && request->decision.kind != kind)
        return failure(EXIT_USAGE, "the request has another decision already");
    if (request->decision.kind == DECISION_NONE)
        link_decide(link, request, kind, (uint32_t)seconds, "DeerFlow");
    request = link_sync(link) ? requests_find(&link->requests, id) : NULL;
    return request && request->decision.kind == kind ? json_pack("{si}", "status", EXIT_SUCCESS) : NULL;
}

json_t *calls_answer(struct channel_link *link, json_t *words)
{
    const char *word[5] = {"", "", "", "--ttl", DEFAULT_TTL};
    size_t count = json_array_size(words);

    for (size_t i = 0; i < count && i < COUNT_OF(word) && json_is_string(json_array_get(words, i)); i++)
        word[i] = json_string_value(json_array_get(words, i));
    if (!link_sync(link))
        return NULL;
    if (count == 1 && strcmp(word[0], "pending") == 0)
        return show_oldest(link);
    if (count == 1 && strcmp(word[0], "deny-pending") == 0)
        return deny_unshown(link);
    if ((count == 3 || count == 5) && strcmp(word[0], "decide") == 0 && strcmp(word[3], "--ttl") == 0)
        return decide(link, word[1], decision_parse_kind(word[2]), word[4]);
    return failure(EXIT_USAGE, "the calls are: pending, deny-pending, and decide ID DECISION --ttl SECONDS");
}
