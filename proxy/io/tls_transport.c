#include "proxy/io/tls_transport.h"

#include "base/list.h"
#include "base/writer.h"
#include "proxy/io/library_memory.h"

#include <limits.h>
#include <openssl/err.h>
#include <stdlib.h>

struct tls_transport {
    struct transport transport;
    struct transport *inner;
    transport_callback *earlier_on_ready;
    void *earlier_owner;
    SSL *ssl;
    struct pool *pool;
    struct buffer early;
    struct buffer unsent;
    bool owes_fin;
    bool cannot_write;
};

/* The records of one call to OpenSSL. Shared by all: nothing stays here from one call to the next. */
static char record_bytes[TLS_WRITE_MAX + 16 * KIB];
static struct writer records;

static struct tls_transport *tls_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct tls_transport, transport);
}

static int read_records(BIO *bio, char *into, int size)
{
    struct tls_transport *tls = BIO_get_data(bio);
    struct slice early = slice_first(pool_bytes(&tls->early), (size_t)size);

    BIO_clear_retry_flags(bio);
    if (early.length > 0) {
        memcpy(into, early.data, early.length);
        pool_consume(tls->pool, &tls->early, early.length);
        return (int)early.length;
    }

    ssize_t count = transport_read(tls->inner, into, (size_t)size, TRANSPORT_TAKE);
    if (count == TRANSPORT_WAIT)
        BIO_set_retry_read(bio);
    return count < 0 ? -1 : (int)count;
}

static int gather_records(BIO *bio, const char *bytes, int size)
{
    (void)bio;
    writer_slice(&records, (struct slice){bytes, (size_t)size});
    return records.failed ? -1 : size;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    const struct tls_transport *tls = BIO_get_data(bio);

    (void)number;
    (void)pointer;
    return command == BIO_CTRL_EOF ? tls->inner->is_at_end : command == BIO_CTRL_FLUSH;
}

static BIO *new_bio(void)
{
    static BIO_METHOD *method;

    if (!method && (method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "transport"))) {
        BIO_meth_set_read(method, read_records);
        BIO_meth_set_write(method, gather_records);
        BIO_meth_set_ctrl(method, control);
    }
    return method ? BIO_new(method) : NULL;
}

/* Returns how many of the bytes the inner transport has taken. */
static size_t write_inner(struct tls_transport *tls, struct slice bytes)
{
    size_t sent = 0;

    while (sent < bytes.length && tls->inner->is_writable && !tls->cannot_write) {
        ssize_t count = transport_write(tls->inner, slice_after(bytes, sent), TRANSPORT_NOW);

        tls->cannot_write = count == TRANSPORT_FAILED;
        sent += count > 0 ? (size_t)count : 0;
    }
    return sent;
}

/* Sends what waits and what OpenSSL has just written, and mirrors the inner transport's state. */
static void flush(struct tls_transport *tls)
{
    struct slice fresh = writer_result(&records);

    pool_consume(tls->pool, &tls->unsent, write_inner(tls, pool_bytes(&tls->unsent)));
    if (!tls->unsent.data)
        fresh = slice_after(fresh, write_inner(tls, fresh));
    if (!tls->cannot_write && !pool_append(tls->pool, &tls->unsent, fresh))
        tls->cannot_write = tls->transport.lacked_memory = true;
    records = WRITER_OVER(record_bytes);

    if (tls->owes_fin && !tls->unsent.data) {
        transport_shutdown(tls->inner, TRANSPORT_FIN);
        tls->owes_fin = false;
    }
    tls->transport.is_writable = !tls->unsent.data || tls->cannot_write;
    tls->transport.has_failed |= tls->inner->has_failed || tls->cannot_write;
    tls->transport.peer_has_closed |= tls->inner->peer_has_closed;
}

static void on_inner_ready(struct transport *inner)
{
    struct tls_transport *tls = inner->owner;

    flush(tls);
    tls->transport.is_readable |= inner->is_readable;
    tls->transport.on_ready(&tls->transport);
}

enum tls_handshake tls_transport_shake_hands(struct transport *transport)
{
    struct tls_transport *tls = tls_of(transport);

    ERR_clear_error();

    uint64_t failures = library_memory_failures();
    int error = SSL_get_error(tls->ssl, SSL_do_handshake(tls->ssl));
    flush(tls);
    if (error == SSL_ERROR_NONE)
        return TLS_HANDSHAKE_DONE;
    if (transport->lacked_memory || library_memory_failures() != failures) {
        ERR_clear_error();
        return TLS_HANDSHAKE_LACKED_MEMORY;
    }
    return error == SSL_ERROR_WANT_READ && !tls->cannot_write ? TLS_HANDSHAKE_GOES_ON : TLS_HANDSHAKE_FAILED;
}

/* What ended the reading is kept, since it may have come after some bytes, which go first. */
static void note_end_of_reading(struct tls_transport *tls, int error)
{
    struct transport *transport = &tls->transport;

    transport->is_readable = error != SSL_ERROR_WANT_READ;
    transport->peer_has_closed |= error != SSL_ERROR_WANT_READ;
    transport->is_at_end = error == SSL_ERROR_ZERO_RETURN;
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_ZERO_RETURN)
        return;
    transport->has_failed = transport->was_cut = true;
    ERR_clear_error();
}

static ssize_t read_plain(struct transport *transport, char *into, size_t size, enum transport_read_mode mode)
{
    struct tls_transport *tls = tls_of(transport);
    uint64_t failures = library_memory_failures();
    size_t total = 0;

    INVARIANT(mode == TRANSPORT_TAKE && size <= INT_MAX);
    while (total < size && transport->is_readable && !transport->is_at_end && !transport->was_cut) {
        int count = SSL_read(tls->ssl, into + total, (int)(size - total));

        if (count <= 0)
            note_end_of_reading(tls, SSL_get_error(tls->ssl, count));
        else if ((total += (size_t)count) < size && !tls->inner->is_readable && !tls->early.data &&
                 !SSL_has_pending(tls->ssl))
            transport->is_readable = false; /* which spares OpenSSL a call that would find nothing */
    }
    transport->lacked_memory |= transport->was_cut && library_memory_failures() != failures;
    if (records.length > 0)
        flush(tls);
    if (total > 0)
        return (ssize_t)total;
    return transport->was_cut ? TRANSPORT_FAILED : transport->is_at_end ? TRANSPORT_END : TRANSPORT_WAIT;
}

static ssize_t write_plain(struct transport *transport, struct slice bytes, enum transport_write_mode mode)
{
    struct tls_transport *tls = tls_of(transport);

    (void)mode;
    if (!transport->is_writable)
        return TRANSPORT_WAIT;

    uint64_t failures = library_memory_failures();
    int count = tls->cannot_write
                    ? -1
                    : SSL_write(tls->ssl, bytes.data, (int)slice_first(bytes, TLS_WRITE_MAX).length);
    if (count <= 0) {
        tls->cannot_write = true;
        transport->lacked_memory |= library_memory_failures() != failures;
        ERR_clear_error();
    }
    flush(tls);
    return tls->cannot_write ? TRANSPORT_FAILED : count;
}

static void shut_down(struct transport *transport, enum transport_shutdown_mode mode)
{
    struct tls_transport *tls = tls_of(transport);

    if (mode == TRANSPORT_RESET) {
        transport_shutdown(tls->inner, mode);
        tls->cannot_write = true;
    } else if (!transport->has_failed && SSL_shutdown(tls->ssl) < 0) {
        ERR_clear_error();
    }
    tls->owes_fin = mode == TRANSPORT_FIN;
    flush(tls);
}

static void keep_alive(struct transport *transport, int after_seconds)
{
    transport_keep_alive(tls_of(transport)->inner, after_seconds);
}

static size_t count_unsent(struct transport *transport)
{
    return pool_bytes(&tls_of(transport)->unsent).length + transport_unsent(tls_of(transport)->inner);
}

static void yield(struct transport *transport)
{
    transport_yield(tls_of(transport)->inner);
}

void tls_transport_detach(struct transport *transport)
{
    struct tls_transport *tls = tls_of(transport);

    tls->inner->on_ready = tls->earlier_on_ready;
    tls->inner->owner = tls->earlier_owner;
    SSL_free(tls->ssl);
    pool_consume(tls->pool, &tls->early, SIZE_MAX);
    pool_consume(tls->pool, &tls->unsent, SIZE_MAX);
    free(tls);
}

static void close_both(struct transport *transport)
{
    struct transport *inner = tls_of(transport)->inner;

    tls_transport_detach(transport);
    transport_close(inner);
}

static const struct transport_ops tls_ops = {
    .read = read_plain,
    .write = write_plain,
    .shutdown = shut_down,
    .keep_alive = keep_alive,
    .unsent = count_unsent,
    .yield = yield,
    .close = close_both,
};

struct transport *tls_transport_open(struct transport *inner, SSL *ssl, struct pool *pool,
                                     struct buffer *early)
{
    struct tls_transport *tls = ssl ? malloc(sizeof *tls) : NULL;
    BIO *bio = tls ? new_bio() : NULL;

    if (!bio) {
        free(tls);
        SSL_free(ssl);
        ERR_clear_error();
        return NULL;
    }
    *tls = (struct tls_transport){
        .transport = {.ops = &tls_ops, .is_readable = true, .is_writable = true},
        .inner = inner,
        .earlier_on_ready = inner->on_ready,
        .earlier_owner = inner->owner,
        .ssl = ssl,
        .pool = pool,
    };
    if (early) {
        tls->early = *early;
        *early = (struct buffer){0};
    }
    records = WRITER_OVER(record_bytes);
    BIO_set_data(bio, tls);
    BIO_set_init(bio, true);
    SSL_set_bio(ssl, bio, bio);
    inner->on_ready = on_inner_ready;
    inner->owner = tls;
    return &tls->transport;
}

SSL *tls_transport_ssl(struct transport *transport)
{
    return tls_of(transport)->ssl;
}
