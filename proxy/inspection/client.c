#include "proxy/inspection/client.h"

#include "http/request.h"

#include <stdio.h>

struct exchange *client_begin_exchange(struct client *client, struct request_head head,
                                       const struct exchange_owner *owner, int32_t stream_id)
{
    static char bytes[3 * HTTP_HEAD_MAX];
    struct writer target = WRITER_OVER(bytes);

    http_request_write_target(head.target, &target);
    head.target = writer_result(&target);

    struct exchange *exchange = exchange_new(client->stream, &head, owner);
    if (!exchange) {
        wire_fail(&client->wire, REASON_OVERLOADED, NULL);
        return NULL;
    }
    exchange->destination = client->destination;
    exchange->client = (struct wire_slot){&client->wire, stream_id};
    list_append(&client->exchanges, &exchange->in_client);
    client->destination->trusted_at = exchange->opened_at;
    return exchange;
}

void client_refuse(struct exchange *exchange, struct refusal refusal, struct slice claimed)
{
    snprintf(exchange->outcome.claimed_host, sizeof exchange->outcome.claimed_host, "%.*s",
             SLICE_ARGS(claimed));
    exchange_fail(exchange, refusal, NULL);
}

uint16_t client_usual_port(const struct client *client)
{
    return client->destination->has_tls ? PORT_HTTPS : PORT_HTTP;
}
