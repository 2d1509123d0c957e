#include "proxy/core/answer.h"

#include <stdio.h>

#include "http/fields.h"

/* Nobody need have seen a request yet: the gateway may be away, and DeerFlow chooses which ones it shows. */
static const char *advice(enum reason reason, struct answer_subject subject)
{
    bool is_asked =
        (reason == REASON_NOT_ALLOWED || reason == REASON_REQUEST_NOT_ALLOWED) && subject.request_id[0];

    if (subject.method && reason == REASON_BAD_REQUEST)
        return "Send a well-formed request in HTTP/1.1 or HTTP/2. This host's connections carry nothing "
               "else.";
    if (!is_asked)
        return reason_cure(reason, subject.platform);
    return subject.platform == PLATFORM_DEERFLOW
               ? "DeerFlow may ask the user about it. Try again once they have allowed it."
               : "It needs a person's decision. Try again once they have allowed it.";
}

static void write_body(struct refusal refusal, struct answer_subject subject, struct writer *body)
{
    const struct reason_facts *facts = reason_facts(refusal.reason);

    writer_text(body, facts->status == 403 ? "Sandbox network policy denied " : "Postern could not carry ");
    if (subject.method && subject.method[0])
        writer_format(body, "this %s request to ", subject.method);
    if (subject.host.length > 0)
        writer_format(body, "%.*s:%u", SLICE_ARGS(subject.host), subject.port);
    else
        writer_text(body, "this request");
    if (subject.request_id[0])
        writer_format(body, " (request %s)", subject.request_id);
    writer_format(body, " (%s): %s.\n%s\n", facts->word, reason_cause(refusal),
                  advice(refusal.reason, subject));
    if (subject.hint && subject.hint[0])
        writer_format(body, "%s\n", subject.hint);
}

/* What has been written since the writer had this length. */
static struct slice since(const struct writer *writer, size_t length)
{
    return slice_after(writer_result(writer), length);
}

/* Most clients show only the status line of a failed CONNECT, so its phrase names the cause. */
struct answer_parts answer_in_parts(struct refusal refusal, struct answer_subject subject,
                                    struct writer *writer)
{
    const struct reason_facts *facts = reason_facts(refusal.reason);
    struct answer_parts parts = {facts->status};
    char status[128];
    size_t start = writer->length;

    writer_format(writer, "Postern %s: %s", facts->word, reason_cause(refusal));
    if (subject.request_id[0])
        writer_format(writer, " (request %s)", subject.request_id);
    parts.phrase = since(writer, start);

    start = writer->length;
    snprintf(status, sizeof status, "postern; error=%s; details=\"%s\"", facts->proxy_error, facts->word);
    if (subject.request_id[0])
        http_fields_add(writer, slice_of("X-Postern-Request-Id"), slice_of(subject.request_id));
    http_fields_add(writer, slice_of("Proxy-Status"), slice_of(status));
    http_fields_add(writer, slice_of("Content-Type"), slice_of("text/plain; charset=us-ascii"));
    http_fields_add(writer, slice_of("Cache-Control"), slice_of("no-store"));
    parts.fields = since(writer, start);

    start = writer->length;
    write_body(refusal, subject, writer);
    parts.body = since(writer, start);
    return parts;
}

void answer_in_http(struct refusal refusal, struct answer_subject subject, struct writer *writer)
{
    char text[ANSWER_MAX];
    struct answer_parts parts = answer_in_parts(refusal, subject, &WRITER_OVER(text));

    writer_format(writer, "HTTP/1.1 %u %.*s\r\n", parts.status, SLICE_ARGS(parts.phrase));
    http_fields_write(parts.fields, writer);
    http_head_write_framing((struct http_body){HTTP_BY_LENGTH, parts.body.length}, writer);
    http_head_write_end(false, writer);
    if (!subject.omits_body)
        writer_slice(writer, parts.body);
}

/* RFC 8446, section 6: an alert record of two bytes, the first of which says "fatal". */
void answer_in_tls(struct refusal refusal, struct writer *writer)
{
    const char alert[] = {21, 3, 3, 0, 2, 2, (char)reason_facts(refusal.reason)->tls_alert};

    writer_slice(writer, (struct slice){alert, sizeof alert});
}
