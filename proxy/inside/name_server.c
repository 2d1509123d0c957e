#include "proxy/inside/name_server.h"

#include "base/random_id.h"
#include "base/reader.h"
#include "proxy/inside/dns_message.h"
#include "proxy/proxy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define QUERIES_PER_TURN 64
#define TCP_IDLE_MS 10000
#define TCP_INBOX_MAX (4 * KIB) /* so a longer query ends its connection */

static bool is_a_service(const struct policy *policy, const struct hostname *name)
{
    for (size_t i = 0; i < policy->services.count; i++) {
        if (strcmp(policy->services.items[i].host.text, name->text) == 0)
            return true;
    }
    return false;
}

static enum name_rank rank_of(const struct policy *policy, const struct hostname *name)
{
    const struct ruleset_entry *rule = ruleset_match(&policy->allow, name);

    if (is_a_service(policy, name))
        return RANK_SERVICE;
    if (!rule)
        rule = policy_inspecting_rule(policy, name);
    if (rule && rule->text[0] != '*')
        return RANK_LISTED;
    return rule ? RANK_COVERED : RANK_UNLISTED;
}

/* Were pypi.org.default.svc.cluster.local given an address, no client would go on to ask for pypi.org. */
static bool is_a_search(const struct name_server *server, const struct hostname *name)
{
    for (size_t i = 0; i < server->proxy->search_domains.count; i++) {
        struct slice domain = slice_of(server->proxy->search_domains.items[i]);

        if (name->length > domain.length && name->text[name->length - domain.length - 1] == '.' &&
            slice_same_nocase(slice_after(hostname_slice(name), name->length - domain.length), domain))
            return rank_of(server->proxy->policy, name) < RANK_LISTED;
    }
    return false;
}

/* Writes nothing for bytes that deserve no answer. */
static void answer_query(struct name_server *server, struct slice bytes, struct writer *answer)
{
    struct in_addr address = {htonl(INADDR_LOOPBACK)};
    struct dns_query query;

    if (!dns_message_parse(bytes, &query))
        return;
    if (is_a_search(server, &query.name))
        query = (struct dns_query){query.id, query.flags, DNS_NO_SUCH_NAME, query.question};
    if (query.name.length > 0 && !policy_is_loopback_name(&query.name))
        address =
            name_table_address(&server->table, &query.name, rank_of(server->proxy->policy, &query.name));
    dns_message_answer(&query, query.name.length > 0 ? &address : NULL, answer);
}

static void on_datagrams(struct transport *udp)
{
    for (int i = 0; i < QUERIES_PER_TURN; i++) {
        char query[DNS_MESSAGE_MAX];
        char bytes[DNS_MESSAGE_MAX];
        struct writer answer = WRITER_OVER(bytes);
        struct sockaddr_in client;
        ssize_t size = recvfrom(endpoint_fd(udp), query, sizeof query, MSG_DONTWAIT,
                                (struct sockaddr *)&client, &(socklen_t){sizeof client});

        if (size < 0)
            return;
        answer_query(udp->owner, (struct slice){query, (size_t)size}, &answer);
        if (answer.length > 0)
            sendto(endpoint_fd(udp), bytes, answer.length, MSG_DONTWAIT, (struct sockaddr *)&client,
                   sizeof client);
    }
    transport_yield(udp);
}

/* False if the client does not take its answers. They are short, so it has stopped reading. */
static bool answer_whole_queries(struct stream *stream)
{
    struct name_server *server = CONTAINER_OF(unconst(stream->frontend), struct name_server, over_tcp);

    for (;;) {
        struct reader inbox = reader_of(pool_bytes(&stream->up.inbox));
        struct slice query = reader_vector16(&inbox).rest;
        char bytes[2][sizeof(uint16_t) + DNS_MESSAGE_MAX];
        struct writer answer = WRITER_OVER(bytes[0]);
        struct writer framed = WRITER_OVER(bytes[1]);

        if (inbox.failed)
            return true;
        answer_query(server, query, &answer);
        dns_message_write_u16(&framed, (uint16_t)answer.length);
        writer_slice(&framed, writer_result(&answer));
        if (answer.length == 0 ||
            transport_write(stream->client, writer_result(&framed), TRANSPORT_NOW) != (ssize_t)framed.length)
            return false;
        pool_consume(stream->up.pool, &stream->up.inbox, sizeof(uint16_t) + query.length);
        stream_set_timeout(stream, TCP_IDLE_MS);
    }
}

static void on_tcp_ready(struct stream *stream)
{
    enum flow_gathered gathered = flow_gather(&stream->up, TCP_INBOX_MAX);

    if (gathered == GATHERED_NOTHING)
        return;
    if (gathered == GATHERED_MORE && answer_whole_queries(stream) &&
        pool_bytes(&stream->up.inbox).length < TCP_INBOX_MAX)
        transport_yield(stream->client);
    else
        stream_end_answered(stream);
}

void name_server_adopt(struct name_server *server, struct stream *stream)
{
    static const struct stream_step answering = {
        .state = STREAM_FINDING_TARGET, .on_ready = on_tcp_ready, .on_timeout = stream_end_answered};

    stream->frontend = &server->over_tcp;
    stream_enter(stream, &answering);
    stream_set_timeout(stream, TCP_IDLE_MS);
    on_tcp_ready(stream);
}

bool name_server_start(struct name_server *server, struct proxy *proxy, const struct inside_plan *plan,
                       int udp)
{
    server->proxy = proxy;
    proxy->names = &server->table;
    name_table_init(&server->table, plan, slice_hash(slice_of(random_id().text)));
    server->udp = endpoint_open(&proxy->poller, udp, on_datagrams, server);
    return server->udp != NULL;
}

void name_server_stop(struct name_server *server)
{
    transport_close(server->udp);
    name_table_free(&server->table);
}
