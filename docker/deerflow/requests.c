#include "docker/deerflow/requests.h"

#include "base/clock.h"

#include <stdio.h>

/* As in DeerFlow: else one card that nobody answers would close a name for the sandbox's life. */
#define SHOW_AGAIN_AFTER_SECONDS 30

static double epoch_seconds(void)
{
    return (double)clock_ms(CLOCK_REALTIME) / 1000;
}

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

/* The sidecar keeps at most GRANT_TABLE_UNDECIDED_MAX undecided, so a full list has a decided one. */
static void make_room(struct requests *requests)
{
    for (size_t i = 0; requests->count == COUNT_OF(requests->items) && i < requests->count; i++) {
        struct request *request = &requests->items[i];
        if (request->decision.kind != DECISION_NONE)
            memmove(request, request + 1, (--requests->count - i) * sizeof *request);
    }
}

static void add(struct requests *requests, const json_t *record)
{
    struct request request = {
        .decision = {.port = (uint16_t)json_number_at(record, "port"), .kind = DECISION_NONE},
        .created_at = epoch_seconds(),
    };

    snprintf(request.method, sizeof request.method, "%s", json_text(record, "method"));
    make_room(requests);
    if (requests->count < COUNT_OF(requests->items) &&
        request_id_parse(slice_of(json_text(record, "request_id")), &request.decision.id) &&
        hostname_parse(slice_of(json_text(record, "host")), &request.decision.host) == HOSTNAME_VALID)
        requests->items[requests->count++] = request;
}

void requests_learn(struct requests *requests, const json_t *record)
{
    const char *id = json_text(record, "request_id");
    struct request *known = id[0] ? requests_find(requests, id) : NULL;
    bool is_attempt = id[0] && strcmp(json_text(record, "reason"), "not_allowed") == 0;

    if (known && strcmp(json_text(record, "event"), "approval") == 0) {
        known->decision.kind = decision_parse_kind(json_text(record, "decision"));
    } else if (is_attempt && !known) {
        add(requests, record);
    } else if (is_attempt && known->state == REQUEST_SHOWN &&
               epoch_seconds() >= known->created_at + SHOW_AGAIN_AFTER_SECONDS) {
        known->state = REQUEST_DUE_AGAIN;
    }
}

json_t *requests_show(struct request *request)
{
    if (request->state == REQUEST_DUE_AGAIN)
        request->created_at = epoch_seconds();
    request->state = REQUEST_SHOWN;
    return json_pack("{ss ss si ss sf}", "request_id", request_id_as_uuid(&request->decision.id).text, "host",
                     request->decision.host.text, "port", request->decision.port, "method", request->method,
                     "created_at", request->created_at);
}
