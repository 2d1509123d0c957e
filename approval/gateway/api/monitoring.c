#include "approval/gateway/api/handlers.h"
#include "approval/gateway/store/sandbox_table.h"

#include <inttypes.h>

static struct reply text_reply(unsigned status, struct slice text)
{
    return (struct reply){status, json_stringn(text.data, text.length),
                          .content_type = "text/plain; version=0.0.4"};
}

static void describe(struct writer *page, const char *name, const char *help)
{
    const char *type = strstr(name, "_total") ? "counter" : "gauge";

    writer_format(page, "# HELP postern_gateway_%s %s\n# TYPE postern_gateway_%s %s\n", name, help, name,
                  type);
}

static void add(struct writer *page, const char *name, const char *help, uint64_t value)
{
    describe(page, name, help);
    writer_format(page, "postern_gateway_%s %" PRIu64 "\n", name, value);
}

struct reply monitoring_metrics(struct api_request *call)
{
    const struct gateway *gateway = call->gateway;
    const struct webhook *webhook = gateway->options->webhook;
    json_t *now = sandbox_table_count(gateway->database);
    char text[4 * KIB];
    struct writer page = WRITER_OVER(text);

    add(&page, "sandboxes", "Sandboxes that have not ended.", (uint64_t)json_number_at(now, "sandboxes"));
    add(&page, "connected_sidecars", "Of those, the ones whose sidecar is calling.",
        (uint64_t)json_number_at(now, "connected"));
    add(&page, "frozen_sandboxes", "Sandboxes that wait for a verdict.",
        (uint64_t)json_number_at(now, "frozen"));
    add(&page, "undecided_requests", "Cards that wait for a person.",
        (uint64_t)json_number_at(now, "undecided"));
    json_decref(now);
    add(&page, "cards_total", "Cards that were raised.", gateway->counts.cards);
    describe(&page, "decisions_total", "Decisions and revocations.");
    for (size_t kind = 0; kind < DECISION_NONE; kind++)
        writer_format(&page, "postern_gateway_decisions_total{decision=\"%s\"} %" PRIu64 "\n",
                      decision_kind_words[kind], gateway->counts.decisions[kind]);
    add(&page, "refused_calls_total", "Calls with a wrong token, or without the role.",
        gateway->counts.refused_calls);
    add(&page, "webhook_failures_total", "Announcements that were given up.",
        webhook ? webhook->failures : 0);
    describe(&page, "build_info", "The gateway's version.");
    writer_text(&page, "postern_gateway_build_info{version=\"" POSTERN_VERSION "\"} 1\n");
    return text_reply(200, writer_result(&page));
}

/* It needs no token, so it gives no detail. */
struct reply monitoring_health(struct api_request *call)
{
    const struct gateway *gateway = call->gateway;

    if (gateway->has_logged_failure)
        return text_reply(503, slice_of("the database fails\n"));
    if (gateway->options->read_base && gateway->options->read_base().failure)
        return text_reply(503, slice_of("the base policy cannot be used\n"));
    return text_reply(200, slice_of("ok\n"));
}
