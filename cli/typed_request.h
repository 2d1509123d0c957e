/* A host, a URL or a request as a person types it: "pypi.org", "github.com:22", "POST https://host/path". */
#pragma once

#include "policy/service.h"
#include "policy/target.h"

/* Its slices point into the text, or into the arena. */
struct typed_request {
    const char *method; /* in capitals; empty if none was typed */
    bool is_websocket;
    bool is_url;
    enum protocol protocol;
    bool has_port; /* it was typed, or follows from the scheme */
    bool has_typed_port;
    struct target target;
    struct slice path; /* with the query, as a client sends it; empty if only a host was typed */
};

/* Even after a refusal, it holds what was understood. */
MUST_USE struct refusal typed_request_parse(struct slice text, struct typed_request *request);
