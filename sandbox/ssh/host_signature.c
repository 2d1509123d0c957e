#include "sandbox/ssh/host_signature.h"

#include "base/reader.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

static const struct algorithm {
    const char *name;
    const char *key_type;
    const char *family; /* this and the rest are OpenSSL's names */
    const char *digest;
    const char *curve;
} algorithms[] = {
    {"ssh-ed25519", "ssh-ed25519", "ED25519"},
    {"ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256", "EC", "SHA256", "P-256"},
    {"ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384", "EC", "SHA384", "P-384"},
    {"ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521", "EC", "SHA512", "P-521"},
    {"rsa-sha2-256", "ssh-rsa", "RSA", "SHA256"},
    {"rsa-sha2-512", "ssh-rsa", "RSA", "SHA512"},
};

static BIGNUM *read_number(struct reader *reader)
{
    struct slice bytes = reader_vector32(reader).rest;

    return BN_bin2bn((const uint8_t *)bytes.data, (int)bytes.length, NULL);
}

static EVP_PKEY *make_key(const struct algorithm *algorithm, OSSL_PARAM_BLD *parts)
{
    OSSL_PARAM *parameters = OSSL_PARAM_BLD_to_param(parts);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, algorithm->family, NULL);
    EVP_PKEY *key = NULL;

    if (parameters && context && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    EVP_PKEY_CTX_free(context);
    OSSL_PARAM_free(parameters);
    return key;
}

/* What follows the key's type. A part that could not be added makes the key fail. */
static EVP_PKEY *read_key(const struct algorithm *algorithm, struct reader *reader)
{
    OSSL_PARAM_BLD *parts = OSSL_PARAM_BLD_new();
    BIGNUM *exponent = NULL;
    BIGNUM *modulus = NULL;

    if (!parts)
        return NULL;
    if (algorithm->curve) {
        reader_vector32(reader); /* the curve's name, which the type has too */
        OSSL_PARAM_BLD_push_utf8_string(parts, OSSL_PKEY_PARAM_GROUP_NAME, algorithm->curve, 0);
    }
    if (strcmp(algorithm->family, "RSA") == 0) {
        exponent = read_number(reader);
        modulus = read_number(reader);
        OSSL_PARAM_BLD_push_BN(parts, OSSL_PKEY_PARAM_RSA_E, exponent);
        OSSL_PARAM_BLD_push_BN(parts, OSSL_PKEY_PARAM_RSA_N, modulus);
    } else {
        struct slice point = reader_vector32(reader).rest;

        OSSL_PARAM_BLD_push_octet_string(parts, OSSL_PKEY_PARAM_PUB_KEY, point.data, point.length);
    }
    EVP_PKEY *key = reader_is_spent(reader) ? make_key(algorithm, parts) : NULL;
    OSSL_PARAM_BLD_free(parts);
    BN_free(exponent);
    BN_free(modulus);
    return key;
}

static bool verify(const struct algorithm *algorithm, EVP_PKEY *key, struct slice signature,
                   struct slice data)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_valid = context &&
                    EVP_DigestVerifyInit_ex(context, NULL, algorithm->digest, NULL, NULL, key, NULL) == 1 &&
                    EVP_DigestVerify(context, (const uint8_t *)signature.data, signature.length,
                                     (const uint8_t *)data.data, data.length) == 1;

    EVP_MD_CTX_free(context);
    return is_valid;
}

/* ssh sends two numbers, where OpenSSL takes DER. */
static bool verify_ecdsa(const struct algorithm *algorithm, EVP_PKEY *key, struct reader numbers,
                         struct slice data)
{
    ECDSA_SIG *pair = ECDSA_SIG_new();
    BIGNUM *first = read_number(&numbers);
    BIGNUM *second = read_number(&numbers);
    uint8_t *der = NULL;

    INVARIANT(pair && ECDSA_SIG_set0(pair, first, second) == 1);
    int length = reader_is_spent(&numbers) ? i2d_ECDSA_SIG(pair, &der) : 0;
    bool is_valid =
        length > 0 && verify(algorithm, key, (struct slice){(const char *)der, (size_t)length}, data);
    OPENSSL_free(der);
    ECDSA_SIG_free(pair);
    return is_valid;
}

bool host_signature_is_valid(struct slice key, struct slice signature, struct slice data)
{
    struct reader key_parts = reader_of(key);
    struct reader signature_parts = reader_of(signature);
    struct slice name = reader_vector32(&signature_parts).rest;
    struct reader value = reader_vector32(&signature_parts);
    const struct algorithm *algorithm = algorithms;

    while (!slice_equals(name, algorithm->name)) {
        if (++algorithm == algorithms + COUNT_OF(algorithms))
            return false;
    }
    if (!reader_is_spent(&signature_parts) ||
        !slice_equals(reader_vector32(&key_parts).rest, algorithm->key_type))
        return false;
    EVP_PKEY *public_key = read_key(algorithm, &key_parts);
    bool is_valid = public_key && (algorithm->curve ? verify_ecdsa(algorithm, public_key, value, data)
                                                    : verify(algorithm, public_key, value.rest, data));
    EVP_PKEY_free(public_key);
    return is_valid;
}
