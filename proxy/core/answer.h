/* What a refused client is told. */
#pragma once

#include "base/writer.h"
#include "policy/reason.h"

#define ANSWER_MAX 2048
#define ANSWER_HINT_MAX 512

struct answer_subject {
    struct slice host; /* canonical, a literal, or empty: never other bytes of the client's */
    uint16_t port;
    const char *request_id; /* may be empty */
    bool omits_body;        /* for HEAD */
    enum platform platform;
    const char *method; /* these two are for a request of an inspected connection, and may be NULL */
    const char *hint;   /* in sentences, from the policy */
};

struct answer_parts {
    unsigned status;
    struct slice phrase;
    struct slice fields; /* as in http/fields.h, without the framing */
    struct slice body;
};

/* For any version of HTTP. The parts point into the writer, which needs ANSWER_MAX bytes. */
struct answer_parts answer_in_parts(struct refusal refusal, struct answer_subject subject,
                                    struct writer *writer);

void answer_in_http(struct refusal refusal, struct answer_subject subject, struct writer *writer);
void answer_in_tls(struct refusal refusal, struct writer *writer);
