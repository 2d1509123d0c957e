/* What a sidecar would decide about a name, a URL or a request, as `postern check` prints it. */
#pragma once

#include "base/writer.h"
#include "cli/typed_request.h"
#include "policy/policy.h"

/* It points into the text, the policy and the arena. */
struct finding {
    struct typed_request typed;
    struct refusal refusal;
    const struct ruleset_entry *rule;
    const struct service *service;
    const struct host_port *host_port;
    bool would_deny;
    bool is_inspected;
    struct string_list secrets; /* the names of those that the host gets */

    /* For a request to an inspected host. */
    const char *method; /* NULL for any other */
    const char *request_rule;
    bool asks;

    bool names_layers; /* for the caller to set, if the policy has more than one file or profile */
};

struct finding finding_of(const struct policy *policy, struct slice text);
void finding_write_json(const struct finding *finding, struct writer *line);
void finding_write_words(const struct finding *finding, struct writer *line);
