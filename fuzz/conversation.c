#include "fuzz/conversation.h"

#include "fuzz/fake_network.h"
#include "fuzz/origin_view.h"
#include "fuzz/scratch.h"
#include "fuzz/target.h"
#include "proxy/inspection/tls_contexts.h"

#include <nghttp2/nghttp2.h>
#include <openssl/err.h>
#include <stdio.h>

#define PARTS_MAX 8
#define EMPTY_SETTINGS "\0\0\0\4\0\0\0\0\0"
#define BYTES(literal) ((struct slice){literal, sizeof(literal) - 1})

static const char policy_text[] =
    "network:\n"
    "  requests: [{host: '*.lab.test', allow: [read, '* /write/**'], deny: ['* /secret/**']}]\n"
    "  secrets: [{name: KEY, value: $KEY, placeholder: PLACEHOLDER, hosts: [api.lab.test],\n"
    "             headers: [Authorization, X-Api-Key]}]\n";

struct end {
    SSL *ssl;
    struct writer received;
    bool has_greeted;
};

struct conversation {
    struct fake_network *network;
    struct hostname host;
    bool origin_offers_http2;
    bool splits;
    struct end client;
    struct end origins[1 + FAKE_NETWORK_ORIGINS_MAX];
    size_t origin_count;
};

/* The origins borrow the proxy's way of playing a host, under an authority that the proxy trusts. */
static struct tls_contexts *for_origins;
static SSL_CTX *for_client;

static void set_up_tls(struct proxy *proxy)
{
    struct authority theirs;
    struct authority own;
    struct bundle trusted = {0};
    struct error error = {0};

    tls_contexts_start_library();
    HOLDS(authority_make(&theirs, "origins", &error) && authority_make(&own, "box", &error) &&
          bundle_add(&trusted, theirs.certificate));
    proxy->tls = tls_contexts_new(&own, &trusted, &error);
    for_origins = tls_contexts_new(&theirs, &trusted, &error);
    for_client = SSL_CTX_new(TLS_client_method());
    HOLDS(proxy->tls && for_origins && for_client);
}

static int choose_version(SSL *ssl, const unsigned char **chosen, unsigned char *length,
                          const unsigned char *offered, unsigned size, void *talk)
{
    (void)ssl;
    if (!((struct conversation *)talk)->origin_offers_http2 || size < 3 || offered[0] != 2)
        return SSL_TLSEXT_ERR_NOACK;
    *chosen = offered + 1;
    *length = 2;
    return SSL_TLSEXT_ERR_OK;
}

static void accept_new_origins(struct conversation *talk)
{
    const struct fake_network *network = talk->network;

    while (network->origin >= 0 && talk->origin_count < 1 + network->later_origin_count) {
        SSL *ssl = tls_contexts_for_client(for_origins, &talk->host);

        HOLDS(ssl &&
              SSL_set_fd(ssl, talk->origin_count == 0 ? network->origin
                                                      : network->later_origins[talk->origin_count - 1]));
        SSL_CTX_set_alpn_select_cb(SSL_get_SSL_CTX(ssl), choose_version, talk);
        talk->origins[talk->origin_count++] = (struct end){ssl};
    }
}

/* Returns whether anything has happened. */
static bool receive(struct end *end)
{
    uint64_t before = BIO_number_read(SSL_get_rbio(end->ssl));
    size_t count = 0;

    do {
        end->received.length += count;
        HOLDS(writer_grow(&end->received, 16 * KIB));
    } while (SSL_read_ex(end->ssl, end->received.data + end->received.length, 16 * KIB, &count));
    if (!end->has_greeted && SSL_is_init_finished(end->ssl) && tls_contexts_chose_http2(end->ssl)) {
        struct slice greeting =
            SSL_is_server(end->ssl) ? BYTES(EMPTY_SETTINGS) : BYTES(NGHTTP2_CLIENT_MAGIC EMPTY_SETTINGS);

        end->has_greeted = SSL_write(end->ssl, greeting.data, (int)greeting.length) > 0;
    }
    ERR_clear_error();
    return BIO_number_read(SSL_get_rbio(end->ssl)) > before;
}

static void settle(struct conversation *talk)
{
    for (bool has_moved = true; has_moved;) {
        scratch_settle(&talk->network->proxy.loop);
        accept_new_origins(talk);
        has_moved = receive(&talk->client);
        for (size_t i = 0; i < talk->origin_count; i++)
            has_moved |= receive(&talk->origins[i]);
    }
}

static void say(struct conversation *talk, struct end *end, struct slice bytes)
{
    for (uint32_t seed = slice_hash(bytes); bytes.length > 0; scratch_settle(&talk->network->proxy.loop)) {
        struct slice piece = talk->splits ? target_take_piece(&bytes, &seed) : bytes;

        bytes.length = talk->splits && SSL_is_init_finished(end->ssl) ? bytes.length : 0;
        if (SSL_write(end->ssl, piece.data, (int)piece.length) <= 0)
            break;
    }
}

static void open_tunnel(struct conversation *talk, bool speaks_http2)
{
    struct writer answer = {0};
    SSL *ssl = talk->client.ssl = SSL_new(for_client);

    dprintf(talk->network->client, "CONNECT %s:443 HTTP/1.1\r\n\r\n", talk->host.text);
    for (int i = 0; i < 3; i++)
        scratch_settle(&talk->network->proxy.loop);
    scratch_receive(talk->network->client, &answer);
    HOLDS(slice_starts_with(writer_result(&answer), "HTTP/1.1 200"));
    free(answer.data);
    HOLDS(ssl && SSL_set_fd(ssl, talk->network->client) && SSL_set_tlsext_host_name(ssl, talk->host.text) &&
          (!speaks_http2 || SSL_set_alpn_protos(ssl, (const unsigned char *)"\2h2", 3) == 0));
    SSL_set_connect_state(ssl);
    receive(&talk->client);
    settle(talk);
    HOLDS(SSL_is_init_finished(ssl) && SSL_is_init_finished(talk->origins[0].ssl));
}

/* An origin that has been sent no request says nothing, and only an origin knows the secret. */
static void take_turns(struct conversation *talk, struct slice input)
{
    for (int i = 0; i < PARTS_MAX && input.length > 0; i += 2) {
        struct slice sent = target_take_part(&input);
        struct slice answer = target_take_part(&input);

        if (!target_contains(sent, "the-real") && !target_contains(sent, "1e7b5d"))
            say(talk, &talk->client, sent);
        settle(talk);
        for (size_t j = 0; j < talk->origin_count; j++) {
            if (talk->origins[j].received.length > 0)
                say(talk, &talk->origins[j], answer);
        }
        settle(talk);
    }
}

static void free_end(struct end *end)
{
    SSL_free(end->ssl);
    free(end->received.data);
}

void conversation_run(struct slice input, bool client_speaks_http2)
{
    static struct conversation talk;
    uint8_t choices = target_take_byte(&input);
    bool has_secret = !(choices & 1);

    fake_network_choose_policy(policy_text);
    talk = (struct conversation){fake_network_begin(), .origin_offers_http2 = choices & 2,
                                 .splits = choices & 4};
    HOLDS(hostname_parse(slice_of(has_secret ? "api.lab.test" : "other.lab.test"), &talk.host) ==
          HOSTNAME_VALID);
    if (!talk.network->proxy.tls)
        set_up_tls(&talk.network->proxy);
    open_tunnel(&talk, client_speaks_http2);
    take_turns(&talk, input);

    HOLDS(!has_secret || !target_contains(writer_result(&talk.client.received), FAKE_NETWORK_SECRET));
    for (struct end *origin = talk.origins; origin < talk.origins + talk.origin_count; origin++) {
        origin_view_check(writer_result(&origin->received), tls_contexts_chose_http2(origin->ssl),
                          talk.host.text, has_secret);
        free_end(origin);
    }
    free_end(&talk.client);
    fake_network_end(talk.network);
    HOLDS(!target_contains(fake_network_log(talk.network), FAKE_NETWORK_SECRET));
}
