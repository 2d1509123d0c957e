#include "proxy/core/answer.h"

/* DeerFlow chooses which requests it shows, and drops or denies the others. */
static const char *advice(enum reason reason, struct answer_subject subject)
{
    bool is_asked = reason == REASON_NOT_ALLOWED && subject.request_id[0];

    if (subject.is_under_deerflow)
        return is_asked ? "DeerFlow may ask the user about it. Try again once they have allowed it."
                        : reason_cure_under_deerflow(reason);
    return is_asked ? "A person has been asked about it. Try again once they have allowed it."
                    : reason_facts(reason)->cure;
}

static void write_body(struct refusal refusal, struct answer_subject subject, struct writer *body)
{
    const struct reason_facts *facts = reason_facts(refusal.reason);

    writer_text(body, facts->status == 403 ? "Sandbox network policy denied " : "Postern could not carry ");
    if (subject.host.length > 0)
        writer_format(body, "%.*s:%u", SLICE_ARGS(subject.host), subject.port);
    else
        writer_text(body, "this request");
    if (subject.request_id[0])
        writer_format(body, " (request %s)", subject.request_id);
    writer_format(body, " (%s): %s.\n%s\n", facts->word, reason_cause(refusal),
                  advice(refusal.reason, subject));
}

/* Most clients show only the status line of a failed CONNECT, so its phrase names the cause. */
void answer_in_http(struct refusal refusal, struct answer_subject subject, struct writer *writer)
{
    const struct reason_facts *facts = reason_facts(refusal.reason);
    char text[ANSWER_MAX / 2];
    struct writer body = WRITER_OVER(text);

    write_body(refusal, subject, &body);
    writer_format(writer, "HTTP/1.1 %u Postern %s: %s", facts->status, facts->word, reason_cause(refusal));
    if (subject.request_id[0])
        writer_format(writer, " (request %s)\r\nX-Postern-Request-Id: %s", subject.request_id,
                      subject.request_id);
    writer_format(writer,
                  "\r\n"
                  "Proxy-Status: postern; error=%s; details=\"%s\"\r\n"
                  "Content-Type: text/plain; charset=us-ascii\r\n"
                  "Content-Length: %zu\r\n"
                  "Cache-Control: no-store\r\n"
                  "Connection: close\r\n\r\n",
                  facts->proxy_error, facts->word, body.length);
    if (!subject.omits_body)
        writer_slice(writer, writer_result(&body));
}

/* RFC 8446, section 6: an alert record of two bytes, the first of which says "fatal". */
void answer_in_tls(struct refusal refusal, struct writer *writer)
{
    const char alert[] = {21, 3, 3, 0, 2, 2, (char)reason_facts(refusal.reason)->tls_alert};

    writer_slice(writer, (struct slice){alert, sizeof alert});
}
