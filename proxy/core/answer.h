/* What a refused client is told. */
#pragma once

#include "base/writer.h"
#include "policy/reason.h"

#define ANSWER_MAX 2048

struct answer_subject {
    struct slice host; /* canonical, a literal, or empty: never other bytes of the client's */
    uint16_t port;
    const char *request_id; /* may be empty */
    bool omits_body;        /* for HEAD */
    bool is_under_deerflow;
};

void answer_in_http(struct refusal refusal, struct answer_subject subject, struct writer *writer);
void answer_in_tls(struct refusal refusal, struct writer *writer);
