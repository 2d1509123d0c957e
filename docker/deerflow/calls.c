#include "docker/deerflow/calls.h"

#include "common/message.h"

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

static bool is_unshown(const struct request *request)
{
    return !request->was_shown && request->ruling.decision == DECISION_NONE;
}

/* The sidecar forgets a denial, so a dropped request is one that is denied in nobody's name. */
static json_t *show_oldest(struct channel_link *link)
{
    json_t *shown = json_array();

    for (size_t i = 0; i < link->requests.count; i++) {
        struct request *request = &link->requests.items[i];
        if (!is_unshown(request))
            continue;
        request->was_dropped = json_array_size(shown) > 0;
        request->was_shown = !request->was_dropped;
        if (request->was_dropped)
            link_decide(link, request, DECISION_DENY, 0, "nobody (DeerFlow showed another)");
        else
            json_array_append_new(
                shown, json_pack("{ss ss si ss sf}", "request_id", ledger_uuid(&request->ruling.id).text,
                                 "host", request->ruling.host.text, "port", request->ruling.port, "method",
                                 request->method, "created_at", request->created_at));
    }
    return success(link, shown);
}

static json_t *deny_unshown(struct channel_link *link)
{
    json_int_t count = 0;

    for (size_t i = 0; i < link->requests.count; i++) {
        if (is_unshown(&link->requests.items[i])) {
            link_decide(link, &link->requests.items[i], DECISION_DENY, 0, "DeerFlow (deny-pending)");
            count++;
        }
    }
    return success(link, json_integer(count));
}

static json_t *decide(struct channel_link *link, const char *id, enum decision decision, const char *ttl)
{
    const struct request *request = requests_find(&link->requests, id);
    uint64_t seconds;

    if (decision >= DECISION_REVOKE)
        return failure(EXIT_USAGE, "the decision must be deny, allow_temporary or allow_sandbox");
    if (!slice_to_number(slice_of(ttl), POLICY_GRANT_TTL_MAX, &seconds) ||
        (seconds == 0 && decision == DECISION_ALLOW_TEMPORARY))
        return failure(EXIT_USAGE, "--ttl must be from 1 to 3600");
    if (!request || request->was_dropped)
        return failure(EXIT_USAGE, "there is no such request");
    if (request->ruling.decision != DECISION_NONE && request->ruling.decision != decision)
        return failure(EXIT_USAGE, "the request has another decision already");
    if (request->ruling.decision == DECISION_NONE)
        link_decide(link, request, decision, (uint32_t)seconds, "DeerFlow");
    request = link_sync(link) ? requests_find(&link->requests, id) : NULL;
    return request && request->ruling.decision == decision ? json_pack("{si}", "status", EXIT_SUCCESS) : NULL;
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
        return decide(link, word[1], ledger_parse_decision(word[2]), word[4]);
    return failure(EXIT_USAGE, "the calls are: pending, deny-pending, and decide ID DECISION --ttl SECONDS");
}
