#include "docker/deerflow/requests.h"

#include "base/clock.h"

#include <stdio.h>

/* As in DeerFlow: else one card that nobody answers would close a name for the sandbox's life. */
#define STALE_AFTER_MS 30000

struct request *requests_find(struct requests *requests, const char *id)
{
    bool is_uuid = strchr(id, '-');

    for (size_t i = requests->count; i-- > 0;) {
        const struct request_id *own = &requests->items[i].decision.id;
        if (strcmp(id, is_uuid ? request_id_as_uuid(own).text : own->text) == 0)
            return &requests->items[i];
    }
    return NULL;
}

struct request *requests_find_holder(struct requests *requests, const struct request *request)
{
    for (struct request *other = requests->items; other < requests->items + requests->count; other++) {
        if (other->holds_grant && other->decision.port == request->decision.port &&
            hostname_equals(&other->decision.host, &request->decision.host))
            return other;
    }
    return NULL;
}

struct request *requests_next_stale(struct requests *requests)
{
    for (struct request *request = requests->items; request < requests->items + requests->count; request++) {
        if (request->state == REQUEST_SHOWN && request->decision.kind == DECISION_NONE)
            return request;
    }
    return NULL;
}

enum worth {
    WORTH_NOTHING,
    WORTH_A_CARD,
    WORTH_A_GRANT,
    WORTH_PENDING,
};

static enum worth worth_of(const struct request *request)
{
    if (request->holds_grant)
        return WORTH_A_GRANT;
    if (request->decision.kind != DECISION_NONE || request->state == REQUEST_DROPPED)
        return WORTH_NOTHING;
    return request->state == REQUEST_WITHDRAWN ? WORTH_A_CARD : WORTH_PENDING;
}

static void make_room(struct requests *requests)
{
    size_t least = 0;

    if (requests->count < COUNT_OF(requests->items))
        return;
    for (size_t i = 1; i < requests->count && worth_of(&requests->items[least]) > WORTH_NOTHING; i++) {
        if (worth_of(&requests->items[i]) < worth_of(&requests->items[least]))
            least = i;
    }
    struct request *request = &requests->items[least];
    memmove(request, request + 1, (--requests->count - least) * sizeof *request);
}

static void add(struct requests *requests, const json_t *record)
{
    struct request request = {
        .decision = {.port = (uint16_t)json_number_at(record, "port"), .kind = DECISION_NONE},
        .created_at = (double)clock_ms(CLOCK_REALTIME) / 1000,
        .stale_at = clock_ms(CLOCK_BOOTTIME) + STALE_AFTER_MS,
    };

    snprintf(request.method, sizeof request.method, "%s", json_text(record, "method"));
    make_room(requests);
    if (request_id_parse(slice_of(json_text(record, "request_id")), &request.decision.id) &&
        hostname_parse(slice_of(json_text(record, "host")), &request.decision.host) == HOSTNAME_VALID)
        requests->items[requests->count++] = request;
}

static void take_decision(struct requests *requests, struct request *request, enum decision_kind kind)
{
    struct request *holder = requests_find_holder(requests, request);

    if (kind == DECISION_REVOKE) {
        request->holds_grant = false;
        return;
    }
    request->decision.kind = kind;
    if (kind == DECISION_DENY)
        return;
    if (holder)
        holder->holds_grant = false;
    request->holds_grant = true;
}

void requests_learn(struct requests *requests, const json_t *record)
{
    const char *id = json_text(record, "request_id");
    struct request *known = id[0] ? requests_find(requests, id) : NULL;

    if (known && strcmp(json_text(record, "event"), "approval") == 0)
        take_decision(requests, known, decision_parse_kind(json_text(record, "decision")));
    else if (!known && id[0] && strcmp(json_text(record, "reason"), "not_allowed") == 0)
        add(requests, record);
}

json_t *requests_show(struct request *request)
{
    request->state = REQUEST_SHOWN;
    return json_pack("{ss ss si ss sf}", "request_id", request_id_as_uuid(&request->decision.id).text, "host",
                     request->decision.host.text, "port", request->decision.port, "method", request->method,
                     "created_at", request->created_at);
}
