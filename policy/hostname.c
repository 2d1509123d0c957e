#include "policy/hostname.h"

#include <idn2.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

/* Underscores, and hyphens at a label's edge, break RFC 952 but occur in real hosts' names. */
static bool is_name_character(char byte)
{
    byte = ascii_lower(byte);
    return (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' || byte == '_';
}

/* With or without brackets and a zone. Loose on purpose: the other verdict is a refusal too. */
static bool looks_like_ipv6(struct slice text)
{
    if (text.length >= 2 && text.data[0] == '[' && text.data[text.length - 1] == ']')
        text = (struct slice){text.data + 1, text.length - 2};
    struct slice address = slice_cut(&text, '%');

    for (size_t i = 0; i < text.length; i++) {
        if (!is_name_character(text.data[i]))
            return false;
    }
    struct slice after_first_colon = address;
    slice_cut(&after_first_colon, ':');
    return slice_has(after_first_colon, ':') && slice_span(address, HEX_DIGITS ":.") == address.length;
}

/*
 * No top-level domain is a number, and every spelling of an IPv4 address ends in one: 127.1, 0177.0.0.1,
 * 0x7f000001, 2130706433. This is the test that the WHATWG URL standard applies.
 */
static bool ends_in_number(struct slice text)
{
    struct slice label = slice_tail(text, '.');

    if (slice_equals_nocase(slice_first(label, 2), "0x"))
        return slice_span(slice_after(label, 2), HEX_DIGITS) == label.length - 2;
    return slice_span(label, DIGITS) == label.length;
}

static enum hostname_status check_labels(struct slice text)
{
    size_t label_length = 0;

    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '.') {
            if (label_length == 0)
                return HOSTNAME_EMPTY_LABEL;
            label_length = 0;
        } else if (!is_name_character(text.data[i])) {
            return looks_like_ipv6(text) ? HOSTNAME_IP_LITERAL : HOSTNAME_BAD_CHARACTER;
        } else if (++label_length > HOSTNAME_LABEL_MAX) {
            return HOSTNAME_LABEL_TOO_LONG;
        }
    }
    return label_length == 0 ? HOSTNAME_EMPTY_LABEL : HOSTNAME_VALID;
}

static enum hostname_status fail(struct hostname *name, enum hostname_status status)
{
    name->length = 0;
    name->text[0] = '\0';
    return status;
}

enum hostname_status hostname_parse(struct slice text, struct hostname *name)
{
    if (text.length > 0 && text.data[text.length - 1] == '.')
        text.length--;
    if (text.length == 0)
        return fail(name, HOSTNAME_EMPTY);
    if (text.length > HOSTNAME_MAX)
        return fail(name, HOSTNAME_TOO_LONG);

    enum hostname_status status = check_labels(text);
    if (status != HOSTNAME_VALID)
        return fail(name, status);
    if (ends_in_number(text))
        return fail(name, HOSTNAME_IP_LITERAL);

    for (size_t i = 0; i < text.length; i++)
        name->text[i] = ascii_lower(text.data[i]);
    name->text[text.length] = '\0';
    name->length = (uint8_t)text.length;
    return HOSTNAME_VALID;
}

static bool is_ascii(struct slice text)
{
    for (size_t i = 0; i < text.length; i++) {
        if ((uint8_t)text.data[i] > 0x7f)
            return false;
    }
    return true;
}

static enum hostname_status parse_as_punycode(struct slice text, struct hostname *name)
{
    uint8_t utf8[4 * HOSTNAME_MAX + 1] = {0};
    uint8_t *punycode = NULL;

    if (text.length >= sizeof utf8)
        return fail(name, HOSTNAME_TOO_LONG);
    memcpy(utf8, text.data, text.length);

    switch (idn2_lookup_u8(utf8, &punycode, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL)) {
    case IDN2_OK:
        break;
    case IDN2_TOO_BIG_DOMAIN:
        return fail(name, HOSTNAME_TOO_LONG);
    case IDN2_TOO_BIG_LABEL:
    case IDN2_PUNYCODE_BIG_OUTPUT:
        return fail(name, HOSTNAME_LABEL_TOO_LONG);
    default:
        return fail(name, HOSTNAME_BAD_CHARACTER);
    }
    enum hostname_status status = hostname_parse(slice_of((const char *)punycode), name);
    idn2_free(punycode);
    return status;
}

enum hostname_status hostname_parse_unicode(struct slice text, struct hostname *name)
{
    enum hostname_status status = hostname_parse(text, name);

    return status == HOSTNAME_VALID || is_ascii(text) || slice_has(text, '\0')
               ? status
               : parse_as_punycode(text, name);
}

const char *hostname_explain(enum hostname_status status)
{
    static const char *const causes[] = {
        [HOSTNAME_VALID] = "the host name is valid",
        [HOSTNAME_IP_LITERAL] = "the host is an IP address",
        [HOSTNAME_EMPTY] = "the host name is empty",
        [HOSTNAME_TOO_LONG] = "the host name is longer than 253 characters",
        [HOSTNAME_EMPTY_LABEL] = "the host name has a stray dot",
        [HOSTNAME_LABEL_TOO_LONG] = "a label of the host name is longer than 63 characters",
        [HOSTNAME_BAD_CHARACTER] = "the host name has a character that no name can have",
    };
    return causes[status];
}

struct slice hostname_slice(const struct hostname *name)
{
    return (struct slice){name->text, name->length};
}

bool hostname_equals(const struct hostname *one, const struct hostname *other)
{
    return slice_equals(hostname_slice(one), other->text);
}

bool hostname_may_be_public(const struct hostname *name)
{
    struct slice top = slice_tail(hostname_slice(name), '.');

    return top.length < name->length && !slice_equals(top, "localhost") && !slice_equals(top, "local") &&
           !slice_equals(top, "internal");
}
