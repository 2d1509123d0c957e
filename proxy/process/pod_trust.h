/* A pod's authority, which outlasts a restart of its sidecar, and the files by which its other containers
 * trust it. */
#pragma once

#include "tls/authority.h"
#include "tls/bundle.h"

/* `trusted` gets the authorities that origins are verified against. */
MUST_USE bool pod_trust_prepare(const char *pod, struct authority *authority, struct bundle *trusted,
                                struct error *error);
