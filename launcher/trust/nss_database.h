/* The database in which Chromium looks for the authorities that its user trusts: that of the NSS library. */
#pragma once

#include "base/error.h"

#include <openssl/x509.h>

/* Makes its files in an empty folder, with this one authority. */
MUST_USE bool nss_database_write(const char *folder, const X509 *authority, struct error *error);
