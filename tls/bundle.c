#include "tls/bundle.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <sys/stat.h>

#define CHAIN_MAX 16

const char *bundle_path_of_this_machine(void)
{
    /* Those of Debian and Arch, of Fedora, of SUSE, and of Alpine. A static OpenSSL knows only its builder's.
     */
    static const char *const paths[] = {"/etc/ssl/certs/ca-certificates.crt",
                                        "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                        "/etc/ssl/cert.pem"};
    const char *named = getenv("SSL_CERT_FILE");

    if (named && named[0])
        return named;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (stat(paths[i], &(struct stat){0}) == 0)
            return paths[i];
    }
    return paths[0];
}

/* Takes over the bytes, which OpenSSL has allocated. */
static bool add_der(struct bundle *bundle, unsigned char *der, long length)
{
    struct slice *items =
        length > 0 ? reallocarray(bundle->certificates, bundle->count + 1, sizeof *items) : NULL;

    if (!items) {
        OPENSSL_free(der);
        return false;
    }
    items[bundle->count++] = (struct slice){(const char *)der, (size_t)length};
    bundle->certificates = items;
    return true;
}

/* Frees the BIO. */
static bool add_all(struct bundle *bundle, BIO *input)
{
    bool is_whole = input != NULL;
    unsigned char *der;
    long length;

    while (is_whole && PEM_bytes_read_bio(&der, &length, NULL, PEM_STRING_X509, input, NULL, unconst("")))
        is_whole = add_der(bundle, der, length);
    is_whole = is_whole && ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    BIO_free(input);
    return is_whole;
}

bool bundle_add_this_machine(struct bundle *bundle, struct error *error)
{
    const char *path = bundle_path_of_this_machine();
    size_t before = bundle->count;
    const char *fault = NULL;
    struct stat status;

    FILE *file = NULL;

    if (stat(path, &status) != 0 || (S_ISREG(status.st_mode) && !(file = fopen(path, "re"))))
        fault = strerror(errno);
    else if (!S_ISREG(status.st_mode) || (size_t)status.st_size > BUNDLE_SIZE_MAX)
        fault = "it is not a regular file of at most 4 MiB";
    else if (!add_all(bundle, BIO_new_fp(file, BIO_NOCLOSE)))
        fault = "one of its certificates is damaged";
    else if (bundle->count == before)
        fault = "it has no certificate in PEM";
    if (file)
        fclose(file);
    return !fault || error_add(error,
                               "cannot verify hosts against the authorities in \"%s\": %s. Set SSL_CERT_FILE "
                               "to a file that has them",
                               path, fault);
}

bool bundle_add_pem(struct bundle *bundle, const char *pem)
{
    return add_all(bundle, BIO_new_mem_buf(pem, -1));
}

bool bundle_add(struct bundle *bundle, const X509 *certificate)
{
    unsigned char *der = NULL;
    int length = i2d_X509(certificate, &der);

    return add_der(bundle, der, length);
}

char *bundle_to_pem(const struct bundle *bundle)
{
    BIO *output = BIO_new(BIO_s_mem());
    bool is_whole = output != NULL;
    char *text = NULL;

    for (size_t i = 0; is_whole && i < bundle->count; i++)
        is_whole =
            PEM_write_bio(output, PEM_STRING_X509, "", (const unsigned char *)bundle->certificates[i].data,
                          (long)bundle->certificates[i].length) > 0;
    is_whole = is_whole && BIO_write(output, "", 1) == 1 && BIO_get_mem_data(output, &text) > 0;
    text = is_whole ? strdup(text) : NULL;
    BIO_free(output);
    return text;
}

/* RFC 5280, section 4.1.2.4: an issuer's name is encoded as in its own certificate. So it can be searched
 * for. */
static void move_those_naming(struct bundle *bundle, const X509_NAME *name, X509_STORE *store)
{
    const unsigned char *wanted;
    size_t length;

    if (!X509_NAME_get0_der(name, &wanted, &length))
        return;
    for (size_t index = 0; index < bundle->count; index++) {
        struct slice *der = &bundle->certificates[index];
        const unsigned char *bytes = (const unsigned char *)der->data;
        X509 *certificate =
            memmem(der->data, der->length, wanted, length) ? d2i_X509(NULL, &bytes, (long)der->length) : NULL;

        if (certificate && X509_STORE_add_cert(store, certificate))
            der->length = 0;
        X509_free(certificate);
    }
}

void bundle_move_issuers(struct bundle *bundle, const STACK_OF(X509) * chain, X509_STORE *store)
{
    for (int i = 0; i < sk_X509_num(chain) && i < CHAIN_MAX; i++)
        move_those_naming(bundle, X509_get_issuer_name(sk_X509_value(chain, i)), store);
    ERR_clear_error();
}

void bundle_free(struct bundle *bundle)
{
    for (size_t i = 0; i < bundle->count; i++)
        OPENSSL_free(unconst(bundle->certificates[i].data));
    free(bundle->certificates);
    *bundle = (struct bundle){0};
}
