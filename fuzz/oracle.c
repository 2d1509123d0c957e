#include "fuzz/oracle.h"

#include "fuzz/target.h"

#include <llhttp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>

static bool skips_body;

static struct oracle *oracle_of(llhttp_t *parser)
{
    return parser->data;
}

static int keep(struct writer *writer, const char *at, size_t length)
{
    HOLDS(writer_grow(writer, length + 1));
    writer_slice(writer, (struct slice){at, length});
    return 0;
}

static int on_begin(llhttp_t *parser)
{
    oracle_of(parser)->begun++;
    return 0;
}

static int on_field(llhttp_t *parser, const char *at, size_t length)
{
    struct oracle *oracle = oracle_of(parser);

    oracle->is_in_host = slice_equals_nocase((struct slice){at, length}, "host");
    oracle->host_count += oracle->is_in_host;
    return 0;
}

static int on_value(llhttp_t *parser, const char *at, size_t length)
{
    return oracle_of(parser)->is_in_host ? keep(&oracle_of(parser)->host, at, length) : 0;
}

static int on_head(llhttp_t *parser)
{
    oracle_of(parser)->heads++;
    oracle_of(parser)->status = parser->status_code;
    return skips_body;
}

static int on_body(llhttp_t *parser, const char *at, size_t length)
{
    return keep(&oracle_of(parser)->body, at, length);
}

static int on_complete(llhttp_t *parser)
{
    oracle_of(parser)->completed++;
    return 0;
}

/*
 * The lenient setting stands for a server that ignores "Connection: close", and so would take a second
 * request.
 */
static struct oracle read_messages(llhttp_type_t type, struct slice front, struct slice rest)
{
    const llhttp_settings_t settings = {.on_message_begin = on_begin,
                                        .on_header_field = on_field,
                                        .on_header_value = on_value,
                                        .on_headers_complete = on_head,
                                        .on_body = on_body,
                                        .on_message_complete = on_complete};
    struct oracle oracle = {0};
    llhttp_t parser;

    llhttp_init(&parser, type, &settings);
    llhttp_set_lenient_keep_alive(&parser, 1);
    parser.data = &oracle;
    llhttp_errno_t error = llhttp_execute(&parser, front.data, front.length);
    error = error ? error : llhttp_execute(&parser, rest.data, rest.length);
    oracle.is_upgrade = error == HPE_PAUSED_UPGRADE;
    oracle.has_failed = oracle.is_upgrade
                            ? type == HTTP_REQUEST && llhttp_get_error_pos(&parser) != rest.data + rest.length
                            : error != HPE_OK;
    return oracle;
}

/*
 * llhttp knows only some methods, and the strict build only some paths. Neither bears on where a request
 * ends.
 */
struct oracle oracle_requests(struct slice bytes)
{
    struct slice method = slice_cut(&bytes, ' ');
    struct slice path = slice_cut(&bytes, ' ');

    skips_body = false;
    HOLDS(slice_span(method, ASCII_ALPHANUMERICS "!#$%&'*+-.^_`|~") == method.length &&
          !slice_equals_nocase(method, "CONNECT"));
    HOLDS(slice_starts_with(path, "/") || slice_equals(path, "*"));
    for (size_t i = 0; i < path.length; i++)
        HOLDS(path.data[i] > ' ' && path.data[i] <= '~' && path.data[i] != '#');
    return read_messages(HTTP_REQUEST, slice_of("GET / "), bytes);
}

struct oracle oracle_responses(struct slice bytes, bool answers_head)
{
    skips_body = answers_head;
    return read_messages(HTTP_RESPONSE, slice_of(""), bytes);
}

void oracle_free(struct oracle *oracle)
{
    free(oracle->host.data);
    free(oracle->body.data);
}

/* RFC 6066, section 3: two lengths and a type stand in front of the first name. */
static int on_hello(SSL *tls, int *alert, void *unused)
{
    struct server_name *name = SSL_get_app_data(tls);
    const unsigned char *extension;
    size_t size;

    (void)unused;
    *alert = SSL_AD_INTERNAL_ERROR;
    name->is_accepted = true;
    name->is_present = SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_server_name, &extension, &size);
    if (name->is_present) {
        struct slice text =
            slice_first(slice_after((struct slice){(const char *)extension, size}, 5), sizeof name->text);
        name->length = text.length;
        memcpy(name->text, text.data, text.length);
    }
    return SSL_CLIENT_HELLO_ERROR;
}

struct slice oracle_sound_hello(void)
{
    static const char bytes[] = "\x16\x03\x01\x00\x44\x01\x00\x00\x40\x03\x03"
                                "thirty-two bytes of a fixed kind"
                                "\x00\x00\x02\x13\x01\x01\x00\x00\x15\x00\x00\x00\x11\x00\x0f\x00\x00\x0c"
                                "allowed.test";

    return (struct slice){bytes, sizeof bytes - 1};
}

struct server_name oracle_hello(struct slice bytes)
{
    static SSL_CTX *context;
    struct server_name name = {0};

    if (!context) {
        HOLDS((context = SSL_CTX_new(TLS_server_method())) != NULL);
        SSL_CTX_set_client_hello_cb(context, on_hello, NULL);
        name = oracle_hello(oracle_sound_hello());
        HOLDS(name.is_accepted && slice_equals((struct slice){name.text, name.length}, "allowed.test"));
        name = (struct server_name){0};
    }
    SSL *tls = SSL_new(context);
    HOLDS(tls != NULL);
    SSL_set_app_data(tls, &name);
    SSL_set_bio(tls, BIO_new_mem_buf(bytes.data, (int)bytes.length), BIO_new(BIO_s_null()));
    SSL_accept(tls);
    SSL_free(tls);
    ERR_clear_error();
    return name;
}
