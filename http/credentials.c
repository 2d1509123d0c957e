#include "http/credentials.h"

#include "http/fields.h"

#include <openssl/evp.h>

#define BASIC_MAX (2 * KIB) /* in Base64 */
#define LABEL_MAX 16
#define USER_NAME_MAX 39 /* GitHub's, and shorter than most keys */
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct basic {
    char bytes[BASIC_MAX];
    struct slice text; /* "user:password" */
};

/* RFC 7617. False for any other value. */
static bool decode_basic(struct slice value, struct basic *basic)
{
    struct slice scheme = slice_cut(&value, ' ');
    struct slice encoded = slice_trim(value);
    size_t letters = slice_span(encoded, ASCII_ALPHANUMERICS "+/");
    size_t padding = slice_span(slice_after(encoded, letters), "=");

    if (!slice_equals_nocase(scheme, "basic") || encoded.length > BASIC_MAX ||
        letters + padding < encoded.length || padding > 2)
        return false;

    int length = EVP_DecodeBlock((unsigned char *)basic->bytes, (const unsigned char *)encoded.data,
                                 (int)encoded.length);
    if (length <= (int)padding)
        return false;
    basic->text = (struct slice){basic->bytes, (size_t)length - padding};
    return true;
}

static const char *find_placeholder(const struct secret *secret, struct slice text)
{
    return memmem(text.data, text.length, secret->placeholder, strlen(secret->placeholder));
}

/* A word like "Bearer" or "token", with its separator. It is too short and too plain to be a credential. */
static struct slice skip_label(struct slice text, const char *separator)
{
    size_t length = slice_span(text, LETTERS "-_");
    struct slice rest = slice_after(text, length);

    if (length == 0 || length > LABEL_MAX || !slice_starts_with(rest, separator))
        return text;
    return slice_trim(slice_after(rest, 1));
}

/* [SCHEME ][NAME=]PLACEHOLDER, where the last may stand in quotes. */
static bool stands_alone(const struct secret *secret, struct slice value)
{
    struct slice rest = skip_label(value, " ");
    struct slice named = skip_label(rest, "=");

    if (named.length > 2 && named.data[0] == '"' && named.data[named.length - 1] == '"')
        named = (struct slice){named.data + 1, named.length - 2};
    return slice_equals(rest, secret->placeholder) || slice_equals(named, secret->placeholder);
}

/* Some hosts take the key as the user's name, and others as the password. The other part must not be one too.
 */
static bool stands_alone_in_basic(const struct secret *secret, struct slice password)
{
    static const char *const fillers[] = {"", "x", "x-oauth-basic", "api_token"};
    struct slice user = slice_cut(&password, ':');
    struct slice kind = secret_public_prefix(slice_of(secret->value));

    if (!slice_equals(user, secret->placeholder)) {
        bool looks_like_a_key = (kind.length > 0 && slice_starts_with(user, kind.data)) ||
                                (user.length > USER_NAME_MAX && !slice_has(user, '@'));
        return slice_equals(password, secret->placeholder) && !looks_like_a_key;
    }
    for (size_t i = 0; i < COUNT_OF(fillers); i++) {
        if (slice_equals_nocase(password, fillers[i]))
            return true;
    }
    return slice_equals(password, secret->placeholder);
}

static bool carries(const struct secret *secret, struct slice value)
{
    struct basic basic;

    if (find_placeholder(secret, value))
        return secret->allows_other_credentials || stands_alone(secret, value);
    return decode_basic(value, &basic) && find_placeholder(secret, basic.text) &&
           (secret->allows_other_credentials || stands_alone_in_basic(secret, basic.text));
}

struct credential credentials_find(const struct secrets *secrets, const struct hostname *host,
                                   struct http_field field)
{
    bool is_foreign = false;

    for (size_t index = 0; index < secrets->count; index++) {
        const struct secret *secret = &secrets->items[index];

        for (size_t i = 0; i < secret->header_count; i++) {
            if (!http_field_may_be_taken_for(field.name, secret->headers[i]) ||
                !ruleset_match(&secret->hosts, host))
                continue;
            if (slice_equals_nocase(field.name, secret->headers[i]) && carries(secret, field.value))
                return (struct credential){secret};
            is_foreign |= !secret->allows_other_credentials && field.value.length > 0;
        }
    }
    return (struct credential){.is_foreign = is_foreign};
}

static void replace_each(const struct secret *secret, struct slice text, struct writer *writer)
{
    for (const char *found; (found = find_placeholder(secret, text));) {
        size_t before = (size_t)(found - text.data);

        writer_slice(writer, slice_first(text, before));
        writer_text(writer, secret->value);
        text = slice_after(text, before + strlen(secret->placeholder));
    }
    writer_slice(writer, text);
}

struct slice credentials_swap(const struct secret *secret, struct slice value, struct writer *swapped)
{
    char bytes[BASIC_MAX + SECRET_VALUE_MAX + SECRET_VALUE_MAX];
    struct writer plain = WRITER_OVER(bytes);
    struct basic basic;

    if (find_placeholder(secret, value) || !decode_basic(value, &basic)) {
        replace_each(secret, value, swapped);
        return slice_of("");
    }
    replace_each(secret, basic.text, &plain);
    writer_text(swapped, "Basic ");

    struct slice encoded = {swapped->data + swapped->length, (plain.length + 2) / 3 * 4};
    swapped->failed |= plain.failed || encoded.length >= swapped->capacity - swapped->length;
    if (!swapped->failed)
        swapped->length += (size_t)EVP_EncodeBlock((unsigned char *)swapped->data + swapped->length,
                                                   (const unsigned char *)bytes, (int)plain.length);
    explicit_bzero(bytes, plain.length);
    return swapped->failed ? slice_of("") : encoded;
}
