/* What a confined sidecar must still be able to reach. Each may be NULL. */
#pragma once

#include "approval/client/gateway_endpoint.h"
#include "base/string_list.h"
#include "policy/secret.h"

struct confinement_needs {
    struct string_list policy_files;
    struct string_list folders; /* in which it may read any file */
    const char *audit_path;
    const struct gateway_endpoint *gateway;
    const struct secrets *secrets; /* for their files */
};
