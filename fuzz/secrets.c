/* The swap and the mask. The parts are a secret's value, a header as NAME:VALUE, and a response's body. */
#include "base/writer.h"
#include "fuzz/target.h"
#include "http/credentials.h"
#include "http/mask.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#define PLACEHOLDER "PLACEHOLDER"
#define INPUT_MAX (4 * KIB)

static struct slice without_base64(struct slice value, char *into)
{
    struct slice encoded = slice_trim(slice_after(value, strlen("Basic ")));
    int length =
        EVP_DecodeBlock((unsigned char *)into, (const unsigned char *)encoded.data, (int)encoded.length);

    HOLDS(length > 0 && slice_equals_nocase(slice_first(value, strlen("Basic ")), "Basic "));
    for (size_t i = encoded.length; encoded.data[i - 1] == '='; i--)
        length--;
    return (struct slice){into, (size_t)length};
}

/* Each placeholder has become the value, and nothing else has changed. */
static void check_replaced(struct slice before, struct slice after, const char *value)
{
    while (before.length > 0) {
        bool is_placeholder = slice_starts_with(before, PLACEHOLDER);
        struct slice expected = is_placeholder ? slice_of(value) : slice_first(before, 1);

        HOLDS(target_is_same(slice_first(after, expected.length), expected));
        before = slice_after(before, is_placeholder ? strlen(PLACEHOLDER) : 1);
        after = slice_after(after, expected.length);
    }
    HOLDS(after.length == 0);
}

static void check_swap(struct secret *secret, struct slice line)
{
    static char bytes[3][CREDENTIAL_MAX];
    struct writer swapped = WRITER_OVER(bytes[0]);
    struct secrets secrets = {secret, 1};
    struct slice name = slice_cut(&line, ':');
    struct http_field field = {name, slice_trim(line)};
    struct hostname own;
    struct hostname other;

    HOLDS(hostname_parse(slice_of("a.test"), &own) == HOSTNAME_VALID &&
          hostname_parse(slice_of("b.a.test"), &other) == HOSTNAME_VALID);
    struct credential elsewhere = credentials_find(&secrets, &other, field);
    struct credential found = credentials_find(&secrets, &own, field);
    bool is_named = slice_equals_nocase(name, "authorization");
    HOLDS(!elsewhere.secret && !elsewhere.is_foreign && (is_named || !found.secret));
    HOLDS(!is_named || field.value.length == 0 || secret->allows_other_credentials || found.secret ||
          found.is_foreign);
    if (!found.secret)
        return;

    bool is_base64 = credentials_swap(secret, field.value, &swapped).length > 0;
    if (!swapped.failed && is_base64)
        check_replaced(without_base64(field.value, bytes[1]),
                       without_base64(writer_result(&swapped), bytes[2]), secret->value);
    else if (!swapped.failed)
        check_replaced(field.value, writer_result(&swapped), secret->value);
}

/* Whatever is not held back is sent at once, and so can no longer be masked. */
static void stream(struct mask *mask, struct slice body, bool splits, char *sent)
{
    char *unsent = malloc(body.length + 1);
    uint32_t seed = slice_hash(body);
    size_t held = 0;

    HOLDS(unsent != NULL);
    while (body.length > 0) {
        struct slice piece = splits ? target_take_piece(&body, &seed) : body;
        size_t length = held + piece.length;

        body.length = splits ? body.length : 0;
        memcpy(unsent + held, piece.data, piece.length);
        held = mask_stream(mask, piece, unsent, length);
        HOLDS(held < mask->longest || held == 0);
        sent = mempcpy(sent, unsent, length - held);
        memmove(unsent, unsent + length - held, held);
    }
    memcpy(sent, unsent, held);
    free(unsent);
}

static void check_mask(struct slice value, struct slice body, bool splits)
{
    char sent[INPUT_MAX];
    bool may_change[INPUT_MAX] = {0};
    struct mask mask = {0};

    HOLDS(mask_add(&mask, value));
    stream(&mask, body, splits, sent);
    for (size_t at = 0; at < body.length; at++) {
        bool starts_here = value.length >= MASK_TEXT_MIN &&
                           target_is_same(slice_first(slice_after(body, at), value.length), value);

        for (size_t i = 0; starts_here && i < value.length; i++) {
            may_change[at + i] = true;
            HOLDS(sent[at + i] == '*' || (splits && i < MASK_UNHELD_MAX && i < value.length / 4) ||
                  (splits && i < secret_public_prefix(value).length));
        }
        HOLDS(may_change[at] || sent[at] == body.data[at]);
    }
    mask_free(&mask);
}

void target_run(struct slice input)
{
    static struct problems problems;
    struct secret secret = {.name = "KEY",
                            .headers = {"authorization"},
                            .header_count = 1,
                            .allows_other_credentials = target_take_byte(&input) % 2};
    struct rule rule;

    input = slice_first(input, INPUT_MAX);
    HOLDS(rule_parse(slice_of("a.test"), &rule, &problems, (struct place){0}) &&
          ruleset_add(&secret.hosts, &rule, 0) && !secret_set_placeholder(&secret, slice_of(PLACEHOLDER)));
    if (!secret_set_value(&secret, slice_first(target_take_part(&input), 200))) {
        check_swap(&secret, target_take_part(&input));
        check_mask(slice_of(secret.value), input, false);
        check_mask(slice_of(secret.value), input, true);
    }
    secret_free(&secret);
}
