#include "tls/authority.h"

#include "base/json.h"
#include "base/random_id.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#define AUTHORITY_DAYS 3650
#define COMMON_NAME_MAX 64

struct extension {
    int id;
    const char *value;
};

EVP_PKEY *authority_new_key(void)
{
    return EVP_EC_gen("P-256");
}

static bool add_name_part(X509 *certificate, const char *field, const char *text)
{
    return X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_ASC,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool set_random_serial(X509 *certificate)
{
    BIGNUM *number = NULL;
    bool is_set = BN_hex2bn(&number, random_id().text) &&
                  BN_to_ASN1_INTEGER(number, X509_get_serialNumber(certificate));

    BN_free(number);
    return is_set;
}

/* `extensions` ends with a zero. */
static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX context = {0};
    bool are_added = true;

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; are_added && extensions->id; extensions++) {
        X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, extensions->id, extensions->value);

        are_added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return are_added;
}

/* It is valid from yesterday, for a client whose clock is behind. Without a certificate, the signer signs its
 * own. */
static X509 *sign(const struct authority *signer, const char *name, EVP_PKEY *key, int days,
                  const struct extension *extensions)
{
    X509 *certificate = X509_new();
    X509 *issuer = signer->certificate ? signer->certificate : certificate;

    if (certificate && X509_set_version(certificate, X509_VERSION_3) && set_random_serial(certificate) &&
        add_name_part(certificate, "O", "Postern") &&
        (strlen(name) > COMMON_NAME_MAX || add_name_part(certificate, "CN", name)) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, NULL) &&
        X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
        X509_set_pubkey(certificate, key) && add_extensions(certificate, issuer, extensions) &&
        X509_sign(certificate, signer->key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return NULL;
}

/* Strict clients, such as Python 3.13, want the key usage and both key identifiers. */
bool authority_make(struct authority *authority, const char *sandbox, struct error *error)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0},
    };
    char name[COMMON_NAME_MAX + 1];

    snprintf(name, sizeof name, "Postern sandbox %.36s %.8s", sandbox, random_id().text);
    *authority = (struct authority){authority_new_key()};
    if (authority->key)
        authority->certificate = sign(authority, name, authority->key, AUTHORITY_DAYS, extensions);
    if (authority->certificate)
        return true;
    authority_free(authority);
    return error_add(error, "cannot make the sandbox's certificate authority");
}

X509 *authority_issue(const struct authority *authority, const struct hostname *host, EVP_PKEY *key)
{
    char names[sizeof "DNS:" + HOSTNAME_MAX];
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"},
        {NID_subject_alt_name, names},
        {0},
    };

    snprintf(names, sizeof names, "DNS:%s", host->text);
    return sign(authority, host->text, key, AUTHORITY_LEAF_DAYS, extensions);
}

/* Frees the BIO. */
static json_t *text_in(BIO *memory, bool is_written)
{
    char *text = NULL;
    long length = is_written ? BIO_get_mem_data(memory, &text) : 0;
    json_t *string = json_stringn(text, (size_t)length);

    BIO_free(memory);
    return string;
}

json_t *authority_to_json(const struct authority *authority)
{
    BIO *key = BIO_new(BIO_s_mem()); /* which wipes its bytes when it is freed */
    BIO *certificate = BIO_new(BIO_s_mem());

    return json_pack(
        "{so so}", "key",
        text_in(key, key && PEM_write_bio_PrivateKey(key, authority->key, NULL, NULL, 0, NULL, NULL)),
        "certificate",
        text_in(certificate, certificate && PEM_write_bio_X509(certificate, authority->certificate)));
}

bool authority_from_json(struct authority *authority, const json_t *object, struct error *error)
{
    BIO *key = BIO_new_mem_buf(json_text(object, "key"), -1);
    BIO *certificate = BIO_new_mem_buf(json_text(object, "certificate"), -1);

    authority->key = key ? PEM_read_bio_PrivateKey(key, NULL, NULL, unconst("")) : NULL;
    authority->certificate = certificate ? PEM_read_bio_X509(certificate, NULL, NULL, NULL) : NULL;
    BIO_free(key);
    BIO_free(certificate);
    if (authority->key && authority->certificate)
        return true;
    authority_free(authority);
    return error_add(error, "the certificate authority cannot be read");
}

void authority_free(struct authority *authority)
{
    EVP_PKEY_free(authority->key);
    X509_free(authority->certificate);
    *authority = (struct authority){0};
}
