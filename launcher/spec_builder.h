/* From a policy file and flags to a spec. */
#pragma once

#include "config/policy_source.h"
#include "sandbox/spec.h"

enum spec_purpose {
    SPEC_FOR_ONE_COMMAND, /* in the working directory, unless a workspace is named */
    SPEC_FOR_A_CHECK,
    SPEC_FOR_A_CLIENT, /* it lasts as long as this process */
    SPEC_DETACHED,     /* it lasts until `down` */
};

struct spec_request {
    enum spec_purpose purpose;
    struct policy_source source;
    const char *name;      /* NULL for a random one */
    const char *workspace; /* if set, it takes the place of the source's */
    struct string_list background_command;
    const char *agent; /* the name of the source's profile; or NULL */
};

/* After state_folder_open. Whatever the result, the caller frees the spec. */
MUST_USE bool spec_builder_build(const struct spec_request *request, struct spec *spec, struct error *error);

/* Also removes a private workspace that is still empty. It takes a zeroed spec too. */
void spec_builder_free(struct spec *spec);
