#include "approval/gateway/server_tls.h"

#include "base/notice.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/stat.h>
#include <unistd.h>

static struct timespec change_of(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ctim : (struct timespec){0};
}

static bool use_files(SSL_CTX *context, const struct server_tls *tls, struct error *error)
{
    const char *const paths[] = {tls->certificate_path, tls->key_path};

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (access(paths[i], R_OK) != 0)
            return error_add(error, "cannot read %s: %s", paths[i], strerror(errno));
    }
    SSL_CTX_set_default_passwd_cb_userdata(context, unconst("")); /* or it would ask on the terminal */
    if (SSL_CTX_use_certificate_chain_file(context, tls->certificate_path) != 1)
        return error_add(error, "%s has no certificate in PEM", tls->certificate_path);
    return (SSL_CTX_use_PrivateKey_file(context, tls->key_path, SSL_FILETYPE_PEM) == 1 &&
            SSL_CTX_check_private_key(context) == 1) ||
           error_add(error, "%s is not the key of %s, in PEM and without a password", tls->key_path,
                     tls->certificate_path);
}

/* OpenSSL's configuration could load modules, which a static program cannot. No client resumes a session. */
bool server_tls_load(struct server_tls *tls, struct error *error)
{
    SSL_CTX *context =
        OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) ? SSL_CTX_new(TLS_server_method()) : NULL;

    tls->changed_at[0] = change_of(tls->certificate_path);
    tls->changed_at[1] = change_of(tls->key_path);
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !use_files(context, tls, error)) {
        SSL_CTX_free(context);
        ERR_clear_error();
        return error_is_set(error) ? false : error_add(error, "cannot set up TLS");
    }
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_free(tls->context);
    tls->context = context;
    return true;
}

void server_tls_refresh(struct server_tls *tls)
{
    const struct timespec now[] = {change_of(tls->certificate_path), change_of(tls->key_path)};
    struct error error = {0};

    if (memcmp(now, tls->changed_at, sizeof now) != 0 && !server_tls_load(tls, &error))
        notice("the old certificate stays in use: %s", error_cause(&error).text);
    error_clear(&error);
}

void server_tls_free(struct server_tls *tls)
{
    SSL_CTX_free(tls->context);
    tls->context = NULL;
}

SSL *server_tls_accept(const struct server_tls *tls)
{
    SSL *session = SSL_new(tls->context);

    if (!session)
        return NULL;
    SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_accept_state(session);
    if (SSL_get_rbio(session) && SSL_get_wbio(session))
        return session;
    SSL_free(session);
    return NULL;
}

void server_tls_take_input(SSL *session, struct slice bytes)
{
    BIO_write(SSL_get_rbio(session), bytes.data, (int)bytes.length);
}

int server_tls_read(SSL *session, char *into, size_t size)
{
    int count = SSL_read(session, into, (int)size);
    bool is_waiting = count <= 0 && SSL_get_error(session, count) == SSL_ERROR_WANT_READ;

    ERR_clear_error();
    return count > 0 ? count : is_waiting ? 0 : -1;
}

bool server_tls_write(SSL *session, struct slice bytes, bool is_last)
{
    bool is_written =
        SSL_write(session, bytes.data, (int)bytes.length) > 0 && (!is_last || SSL_shutdown(session) >= 0);

    ERR_clear_error();
    return is_written;
}

bool server_tls_take_output(SSL *session, struct writer *output)
{
    size_t size = BIO_ctrl_pending(SSL_get_wbio(session));

    if (size == 0)
        return true;
    if (!writer_grow(output, size) ||
        BIO_read(SSL_get_wbio(session), output->data + output->length, (int)size) != (int)size)
        return false;
    output->length += size;
    return true;
}

void server_tls_end(SSL *session)
{
    SSL_free(session);
}
