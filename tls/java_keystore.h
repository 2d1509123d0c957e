/* Java's list of trusted certificates, in its JKS format, which every version reads. */
#pragma once

#include "tls/bundle.h"

/* `keystore` starts as all zeros, and the caller frees its data. False when memory runs out. */
MUST_USE bool java_keystore_write(const struct bundle *bundle, struct writer *keystore);
