/* The sidecar's command line, which `postern proxy` shares. */
#pragma once

#include "common/policy_source.h"
#include "common/socket_address.h"

struct options {
    struct policy_source source;
    union socket_address listen;
    const char *audit_path; /* NULL for standard output */
    const char *sandbox_id;
    bool has_dns;
    union socket_address dns;
};

/* Whatever the result, the caller frees `source`. */
MUST_USE enum flags_result options_parse(int argc, char **argv, struct options *options);
