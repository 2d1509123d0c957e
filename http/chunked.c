#include "http/chunked.h"

#include "http/scan.h"

/* llhttp's versions disagree about extensions, and refuse some that are valid. So this is done here. */
enum place {
    BEFORE_SIZE,
    IN_SIZE,
    AFTER_WORD, /* the size, or an extension's value */
    BEFORE_NAME,
    IN_NAME,
    AFTER_NAME,
    BEFORE_VALUE,
    IN_VALUE,
    IN_QUOTES,
    AFTER_BACKSLASH,
    BEFORE_SIZE_LF,
    IN_DATA,
    BEFORE_DATA_CR,
    BEFORE_DATA_LF,
    BEFORE_TRAILER,
    IN_TRAILER_NAME,
    IN_TRAILER_VALUE,
    BEFORE_TRAILER_LF,
    BEFORE_LAST_LF,
    AT_END,
    AT_FAULT,
};

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static enum place after_word(char byte)
{
    if (is_blank(byte))
        return AFTER_WORD;
    if (byte == ';')
        return BEFORE_NAME;
    return byte == '\r' ? BEFORE_SIZE_LF : AT_FAULT;
}

static enum place after_name(char byte)
{
    if (is_blank(byte))
        return AFTER_NAME;
    return byte == '=' ? BEFORE_VALUE : after_word(byte);
}

static enum place step_in_size(struct http_chunked *chunked, char byte)
{
    static const char digits[16] = "0123456789abcdef";
    const char *digit = memchr(digits, ascii_lower(byte), sizeof digits);

    if (!digit)
        return chunked->place == IN_SIZE ? after_word(byte) : AT_FAULT;
    if (chunked->size > INT64_MAX / 16)
        return AT_FAULT;
    chunked->size = 16 * chunked->size + (uint64_t)(digit - digits);
    return IN_SIZE;
}

/* A line end inside quotes is a fault: parsers differ on whether it ends the line. */
static enum place step_in_extension(enum place place, char byte)
{
    bool is_token = http_scan_is_token(byte);

    switch (place) {
    case BEFORE_NAME:
        return is_token ? IN_NAME : is_blank(byte) ? BEFORE_NAME : AT_FAULT;
    case IN_NAME:
        return is_token ? IN_NAME : after_name(byte);
    case AFTER_NAME:
        return after_name(byte);
    case BEFORE_VALUE:
        if (byte == '"')
            return IN_QUOTES;
        return is_token ? IN_VALUE : is_blank(byte) ? BEFORE_VALUE : AT_FAULT;
    case IN_VALUE:
        return is_token ? IN_VALUE : after_word(byte);
    case IN_QUOTES:
        if (byte == '"')
            return AFTER_WORD;
        return byte == '\\' ? AFTER_BACKSLASH : http_scan_is_text(byte) ? IN_QUOTES : AT_FAULT;
    case AFTER_BACKSLASH:
        return http_scan_is_text(byte) ? IN_QUOTES : AT_FAULT;
    default:
        return after_word(byte);
    }
}

static enum place step(struct http_chunked *chunked, char byte)
{
    switch (chunked->place) {
    case BEFORE_SIZE:
    case IN_SIZE:
        return step_in_size(chunked, byte);
    case BEFORE_SIZE_LF:
        return byte != '\n' ? AT_FAULT : chunked->size > 0 ? IN_DATA : BEFORE_TRAILER;
    case BEFORE_DATA_CR:
        return byte == '\r' ? BEFORE_DATA_LF : AT_FAULT;
    case BEFORE_DATA_LF:
        return byte == '\n' ? BEFORE_SIZE : AT_FAULT;
    case BEFORE_TRAILER:
        return byte == '\r' ? BEFORE_LAST_LF : http_scan_is_token(byte) ? IN_TRAILER_NAME : AT_FAULT;
    case IN_TRAILER_NAME:
        return byte == ':' ? IN_TRAILER_VALUE : http_scan_is_token(byte) ? IN_TRAILER_NAME : AT_FAULT;
    case IN_TRAILER_VALUE:
        return byte == '\r' ? BEFORE_TRAILER_LF : http_scan_is_text(byte) ? IN_TRAILER_VALUE : AT_FAULT;
    case BEFORE_TRAILER_LF:
        return byte == '\n' ? BEFORE_TRAILER : AT_FAULT;
    case BEFORE_LAST_LF:
        return byte == '\n' ? AT_END : AT_FAULT;
    default:
        return step_in_extension(chunked->place, byte);
    }
}

struct http_chunked_part http_chunked_next(struct http_chunked *chunked, struct slice input)
{
    size_t count = 0;

    if (chunked->place == IN_DATA) {
        count = chunked->size < input.length ? (size_t)chunked->size : input.length;
        chunked->size -= count;
        chunked->framing_length = 0;
        chunked->place = chunked->size > 0 ? IN_DATA : BEFORE_DATA_CR;
        return (struct http_chunked_part){HTTP_CHUNKED_MORE, slice_first(input, count), true};
    }
    bool is_trailer = chunked->place >= BEFORE_TRAILER;
    enum place next_part = is_trailer ? AT_END : BEFORE_TRAILER;
    for (; count < input.length && chunked->place != IN_DATA && chunked->place < next_part; count++)
        chunked->place =
            ++chunked->framing_length > HTTP_HEAD_MAX ? AT_FAULT : step(chunked, input.data[count]);

    enum http_chunked_status status = chunked->place == AT_END     ? HTTP_CHUNKED_DONE
                                      : chunked->place == AT_FAULT ? HTTP_CHUNKED_MALFORMED
                                                                   : HTTP_CHUNKED_MORE;
    return (struct http_chunked_part){status, slice_first(input, count), false, is_trailer};
}

enum http_chunked_status http_chunked_decode(struct http_chunked *chunked, struct slice input,
                                             struct writer *data)
{
    struct http_chunked_part part = {HTTP_CHUNKED_MORE};

    while (input.length > 0 && part.status == HTTP_CHUNKED_MORE) {
        part = http_chunked_next(chunked, input);
        if (part.is_data)
            writer_slice(data, part.bytes);
        input = slice_after(input, part.bytes.length);
    }
    return data->failed ? HTTP_CHUNKED_MALFORMED : part.status;
}
