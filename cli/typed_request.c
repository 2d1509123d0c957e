#include "cli/typed_request.h"

#include "base/arena.h"
#include "http/request.h"

#include <ctype.h>

#define PORT_SSH 22

/* A bare name stands for HTTPS, and name:port for a CONNECT to it. */
static const struct scheme {
    const char *name;
    enum protocol protocol;
    uint16_t port; /* 0 if it has no usual one */
} schemes[] = {
    {"http", PROTOCOL_HTTP, PORT_HTTP},  {"ws", PROTOCOL_HTTP, PORT_HTTP},
    {"https", PROTOCOL_TLS, PORT_HTTPS}, {"wss", PROTOCOL_TLS, PORT_HTTPS},
    {"ssh", PROTOCOL_OTHER, PORT_SSH},
};

static struct scheme scheme_of(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (slice_equals_nocase(name, schemes[i].name))
            return schemes[i];
    }
    return (struct scheme){.protocol = PROTOCOL_OTHER};
}

static const char *take_method(struct slice *text)
{
    struct slice word = slice_first(*text, slice_span_until(*text, " \t"));
    struct slice rest = slice_trim(slice_after(*text, word.length));
    bool is_request = slice_has(rest, '/') || slice_span(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == word.length;

    if (!is_request || rest.length == 0 || !http_request_is_valid_method(word) || slice_has(word, '.'))
        return "";

    char *method = arena_copy(word);
    for (char *letter = method; *letter; letter++)
        *letter = (char)toupper(*letter);
    *text = rest;
    return method;
}

static struct slice path_as_sent(struct slice typed)
{
    struct slice path = slice_cut(&typed, '#');
    struct writer sent = {arena_alloc(3 * path.length + 2), 3 * path.length + 1};

    http_request_write_target(path, &sent);
    return writer_result(&sent);
}

struct refusal typed_request_parse(struct slice text, struct typed_request *request)
{
    struct scheme scheme = {.protocol = PROTOCOL_TUNNEL, .port = PORT_HTTPS};
    struct slice port;
    struct url url;

    text = slice_trim(text);
    *request = (struct typed_request){take_method(&text), .path = slice_of("")};
    request->is_url = target_split_url(text, &url);
    if (request->is_url) {
        scheme = scheme_of(url.scheme);
        request->is_websocket =
            slice_equals_nocase(url.scheme, "ws") || slice_equals_nocase(url.scheme, "wss");
    } else {
        url.authority = slice_first(text, slice_span_until(text, "/"));
        url.rest = slice_after(text, url.authority.length);
    }

    struct slice authority = slice_tail(url.authority, '@'); /* a client keeps a password to itself */
    target_split_port(authority, &port);
    request->protocol = scheme.protocol;
    request->has_typed_port = port.length > 0;
    request->has_port = scheme.port || slice_has(authority, ':');
    if (request->is_url || request->method[0] || url.rest.length > 0)
        request->path = path_as_sent(url.rest);
    return target_parse_unicode(authority, scheme.port ? scheme.port : PORT_HTTPS, &request->target);
}
