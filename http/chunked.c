#include "http/chunked.h"

#include "http/scan.h"

#include <llhttp.h>

struct http_chunked {
    llhttp_t parser;
    struct writer *data;
    const char *unchecked; /* where the framing that has not been looked at starts, in this call's input */
    size_t framing_length; /* since the last data */
    char previous;
};

/* llhttp limits neither extensions nor trailers, and some versions forgive a bare LF in them. */
static bool check_framing(struct http_chunked *chunked, const char *end)
{
    for (; chunked->unchecked < end; chunked->unchecked++) {
        if (++chunked->framing_length > HTTP_HEAD_MAX ||
            http_scan_byte(chunked->previous, *chunked->unchecked).reason)
            return false;
        chunked->previous = *chunked->unchecked;
    }
    return true;
}

static int on_data(llhttp_t *parser, const char *at, size_t length)
{
    struct http_chunked *chunked = parser->data;

    if (length == 0)
        return 0;
    if (!check_framing(chunked, at))
        return -1;
    writer_slice(chunked->data, (struct slice){at, length});
    chunked->unchecked = at + length;
    chunked->framing_length = 0;
    chunked->previous = '\0';
    return chunked->data->failed ? -1 : 0;
}

static int on_end(llhttp_t *parser)
{
    (void)parser;
    return HPE_PAUSED;
}

static const llhttp_settings_t settings = {.on_body = on_data, .on_message_complete = on_end};

struct http_chunked *http_chunked_new(void)
{
    /* llhttp reaches a body only through a head. This one is ours, so no field of the peer's can steer it. */
    static const char head[] = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
    struct http_chunked *chunked = calloc(1, sizeof *chunked);

    if (!chunked)
        return NULL;
    llhttp_init(&chunked->parser, HTTP_REQUEST, &settings);
    chunked->parser.data = chunked;
    INVARIANT(llhttp_execute(&chunked->parser, head, sizeof head - 1) == HPE_OK);
    return chunked;
}

enum http_chunked_status http_chunked_decode(struct http_chunked *chunked, struct slice input,
                                             struct writer *data)
{
    if (input.length == 0)
        return HTTP_CHUNKED_MORE;
    chunked->data = data;
    chunked->unchecked = input.data;

    llhttp_errno_t result = llhttp_execute(&chunked->parser, input.data, input.length);
    if (result == HPE_OK && check_framing(chunked, input.data + input.length))
        return HTTP_CHUNKED_MORE;
    if (result == HPE_PAUSED && check_framing(chunked, llhttp_get_error_pos(&chunked->parser)))
        return HTTP_CHUNKED_DONE;
    return HTTP_CHUNKED_MALFORMED;
}
