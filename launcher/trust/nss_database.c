#include "launcher/trust/nss_database.h"

#include "base/arena.h"

#include <openssl/evp.h>
#include <sqlite3.h>
#include <sys/stat.h>

/*
 * A row is an object of PKCS #11, and a column is named for an attribute's number: 0 class, 1 token, 2
 * private, 3 label, 11 value, 80 certificate type, 81 issuer, 82 serial number, 101 subject, 102 id, 170
 * modifiable. NSS adds ce536358 to ce53635b, the trust for servers, clients, code and mail; ce536360,
 * step-up; and ce5363b4, the SHA-1.
 */
#define COLUMNS \
    "(id PRIMARY KEY UNIQUE ON CONFLICT ABORT, a0, a1, a2, a3, a11, a80, a81, a82, a101, a102, a170, " \
    "ace536358, ace536359, ace53635a, ace53635b, ace536360, ace5363b4)"
#define TRUSTED_AUTHORITY "x'ce534352'"
#define MUST_VERIFY "x'ce534353'"

static const char *as_blob(const unsigned char *bytes, size_t length)
{
    char *digits = arena_alloc(2 * length + 1);

    OPENSSL_buf2hexstr_ex(digits, 2 * length + 1, NULL, bytes, length, '\0');
    return arena_format("x'%s'", digits);
}

/* Frees the bytes. */
static const char *der_as_blob(unsigned char **der, int length)
{
    const char *blob = as_blob(*der, length > 0 ? (size_t)length : 0);

    OPENSSL_free(*der);
    *der = NULL;
    return blob;
}

static const char *certificates_sql(const X509 *authority)
{
    unsigned char sha1[EVP_MAX_MD_SIZE];
    unsigned sha1_length = 0;
    unsigned char *der = NULL;
    const char *whole = der_as_blob(&der, i2d_X509(authority, &der));
    const char *name = der_as_blob(&der, i2d_X509_NAME(X509_get_subject_name(authority), &der));
    const char *serial = der_as_blob(&der, i2d_ASN1_INTEGER(X509_get0_serialNumber(authority), &der));
    const char *hash =
        as_blob(sha1, X509_digest(authority, EVP_sha1(), sha1, &sha1_length) ? sha1_length : 0);

    return arena_format("CREATE TABLE nssPublic " COLUMNS ";"
                        "INSERT INTO nssPublic (id, a0, a1, a2, a3, a11, a80, a81, a82, a101, a102, a170)"
                        "    VALUES (1, x'00000001', x'01', x'00', CAST('Postern' AS BLOB), %s, x'00000000', "
                        "%s, %s, %s, %s, x'01');"
                        "INSERT INTO nssPublic (id, a0, a1, a2, a81, a82, a170, ace536358, ace536359, "
                        "ace53635a, ace53635b, ace536360, ace5363b4)"
                        "    VALUES (2, x'ce534353', x'01', x'00', %s, %s, x'01', " TRUSTED_AUTHORITY
                        ", " MUST_VERIFY ", " MUST_VERIFY ", " MUST_VERIFY ", x'00', %s);",
                        whole, name, serial, name, hash, name, serial, hash);
}

static bool write_file(const char *path, const char *sql, struct error *error)
{
    sqlite3 *database = NULL;
    bool is_written =
        sqlite3_open(path, &database) == SQLITE_OK &&
        sqlite3_exec(database, arena_format("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; %s", sql),
                     NULL, NULL, NULL) == SQLITE_OK;

    if (!is_written)
        error_add(error, "cannot write %s: %s", path, sqlite3_errmsg(database));
    sqlite3_close(database);
    chmod(path, 0644);
    return is_written;
}

/* A key database without a password makes NSS take the trust as it stands, without a signature. */
bool nss_database_write(const char *folder, const X509 *authority, struct error *error)
{
    return write_file(arena_format("%s/cert9.db", folder), certificates_sql(authority), error) &&
           write_file(arena_format("%s/key4.db", folder), "CREATE TABLE nssPrivate " COLUMNS, error);
}
