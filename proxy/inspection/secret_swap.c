#include "proxy/inspection/secret_swap.h"

#include "http/credentials.h"
#include "http/fields.h"

bool secret_swap_is_safe_for(const struct stream *stream)
{
    return stream->verdict.protocol == PROTOCOL_TLS || stream->verdict.service;
}

/* A host can echo a secret that an earlier request has brought, so all of its own are masked. */
static bool mask_secrets_of(const struct secrets *secrets, const struct hostname *host, struct mask *mask)
{
    for (size_t index = 0; index < secrets->count; index++) {
        const struct secret *secret = &secrets->items[index];

        if (ruleset_match(&secret->hosts, host) && !mask_add(mask, slice_of(secret->value)))
            return false;
    }
    return true;
}

static bool write_fields(const struct exchange *exchange, struct writer *fields, struct mask *mask)
{
    const struct stream *stream = exchange->stream;
    const struct secrets *secrets = &stream->proxy->policy->secrets;
    bool is_masked = mask_secrets_of(secrets, &stream->target.host, mask);

    for (struct slice rest = exchange->request.fields; rest.length > 0;) {
        struct http_field field = http_fields_next(&rest);
        const struct secret *secret = secret_swap_is_safe_for(stream)
                                          ? credentials_find(secrets, &stream->target.host, field).secret
                                          : NULL;

        writer_slice(fields, (struct slice){field.name.data, field.name.length + 1});
        if (secret)
            is_masked &= mask_add(mask, credentials_swap(secret, field.value, fields));
        else
            writer_slice(fields, field.value);
        writer_char(fields, '\0');
    }
    return is_masked;
}

bool secret_swap_write_fields(struct exchange *exchange, struct writer *fields)
{
    struct pool *pool = exchange->up.pool;
    struct mask mask = {0};

    if (!write_fields(exchange, fields, &mask) || fields->failed || !pool_charge(pool, mask_size(&mask))) {
        mask_free(&mask);
        exchange_fail(exchange, refusal_of(fields->failed ? REASON_HEAD_TOO_LARGE : REASON_OVERLOADED, NULL),
                      NULL);
        return false;
    }
    pool_refund(pool, mask_size(&exchange->mask));
    mask_free(&exchange->mask);
    exchange->mask = mask;
    exchange->outcome.was_sent = true;
    return true;
}
