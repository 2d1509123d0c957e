#include "docker/deerflow/calls.h"

#include "docker/deerflow/cards.h"
#include "program/message.h"

#define DEFAULT_TTL "300"

static json_t *failure(int status, const char *error)
{
    return json_pack("{si ss}", "status", status, "error", error);
}

static json_t *no_answer(void)
{
    return json_pack("{si so}", "status", EXIT_FAILURE, "error",
                     json_sprintf("the sidecar has not confirmed the call within %d s", LINK_SYNC_SECONDS));
}

/* Takes over `value`. */
static json_t *success(json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    json_t *answer = json_pack("{si ss}", "status", EXIT_SUCCESS, "output", text);

    free(text);
    json_decref(value);
    return answer;
}

static bool is_due(const struct request *request)
{
    return request->state == REQUEST_NEW && request->decision.kind == DECISION_NONE;
}

/* Both calls wait for the sidecar, so that a retry meets the new state. One that fails has shown nothing. */
static json_t *show_oldest(struct channel_link *link)
{
    struct request_id oldest = {""};

    for (size_t i = 0; i < link->requests.count; i++) {
        struct request *request = &link->requests.items[i];
        if (is_due(request) && !oldest.text[0])
            oldest = request->decision.id;
        else if (is_due(request) && !cards_drop(link, request, "nobody (DeerFlow showed another)"))
            return no_answer();
    }
    if (!link_sync(link))
        return no_answer();
    struct request *request = requests_find(&link->requests, oldest.text);
    return success(request ? json_pack("[o]", requests_show(request)) : json_array());
}

static json_t *deny_unshown(struct channel_link *link)
{
    json_int_t count = 0;

    for (size_t i = 0; i < link->requests.count; i++) {
        if (!is_due(&link->requests.items[i]))
            continue;
        if (!cards_drop(link, &link->requests.items[i], "DeerFlow (deny-pending)"))
            return no_answer();
        count++;
    }
    return link_sync(link) ? success(json_integer(count)) : no_answer();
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
    struct decision decision = request->decision;

    decision.kind = kind;
    decision.seconds_left = (uint32_t)seconds;
    return request->decision.kind == kind || cards_decide(link, decision)
               ? json_pack("{si}", "status", EXIT_SUCCESS)
               : no_answer();
}

json_t *calls_answer(struct channel_link *link, json_t *words)
{
    const char *word[5] = {"", "", "", "--ttl", DEFAULT_TTL};
    size_t count = json_array_size(words);

    for (size_t i = 0; i < count && i < COUNT_OF(word) && json_is_string(json_array_get(words, i)); i++)
        word[i] = json_string_value(json_array_get(words, i));
    if (!link_sync(link))
        return no_answer();
    if (count == 1 && strcmp(word[0], "pending") == 0)
        return show_oldest(link);
    if (count == 1 && strcmp(word[0], "deny-pending") == 0)
        return deny_unshown(link);
    if ((count == 3 || count == 5) && strcmp(word[0], "decide") == 0 && strcmp(word[3], "--ttl") == 0)
        return decide(link, word[1], decision_parse_kind(word[2]), word[4]);
    return failure(EXIT_USAGE, "the calls are: pending, deny-pending, and decide ID DECISION --ttl SECONDS");
}
