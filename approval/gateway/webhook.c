#include "approval/gateway/webhook.h"

#include "base/arena.h"
#include "base/json.h"
#include "base/notice.h"
#include "system/file.h"

#include <stdio.h>

#define GATHER_MS 200
#define PAUSE_MS 5000 /* after each message, so that a flood of cards is few messages */
#define CARDS_LISTED_MAX 10
#define TRIES_MAX 3

bool webhook_parse(struct webhook *webhook, const char *path, struct error *error)
{
    struct slice file = file_read(path, sizeof webhook->query);
    struct slice text = slice_trim(slice_without_bom(file.data ? file : slice_of("")));
    size_t length = slice_span_until(text, "?");
    struct error cause = {0};

    *webhook = (struct webhook){0};
    if (!file.data)
        return error_add(error, "cannot read %s, or it has more than 1 KiB", path);
    bool is_url =
        slice_starts_with(text, "http") &&
        slice_span(text, ASCII_ALPHANUMERICS "-._~%/:?&=+@[]") == text.length &&
        gateway_endpoint_parse_url(&webhook->endpoint, arena_copy(slice_first(text, length)), &cause);
    error_clear(&cause);
    snprintf(webhook->query, sizeof webhook->query, "%s%.*s", webhook->endpoint.path[0] ? "" : "/",
             SLICE_ARGS(slice_after(text, length)));
    return is_url ||
           error_add(
               error,
               "%s must hold only the webhook's URL, in UTF-8, like https://hooks.slack.com/services/...",
               path);
}

/* What a sandbox has chosen goes only in plain text, where Slack makes no link and no mention of it. */
static json_t *message_of(const struct webhook *webhook)
{
    size_t count = json_array_size(webhook->cards) + webhook->unlisted;
    json_t *text = json_sprintf("Postern: %zu new request%s for a decision: %s/#card=%s", count,
                                count == 1 ? " waits" : "s wait", webhook->page_url, webhook->first_id);
    json_t *blocks = json_pack("[{ss s{ss sO}}]", "type", "section", "text", "type", "mrkdwn", "text", text);

    for (size_t i = 0; i < json_array_size(webhook->cards); i++)
        json_array_append_new(blocks,
                              json_pack("{ss s{ss sO sb}}", "type", "section", "text", "type", "plain_text",
                                        "text", json_array_get(webhook->cards, i), "emoji", false));
    return json_pack("{so so sb}", "text", text, "blocks", blocks, "unfurl_links", false);
}

static void on_due(uv_timer_t *timer);

static void on_answer(void *owner, const struct gateway_call_result *result)
{
    struct webhook *webhook = owner;
    bool is_taken = result->status >= 200 && result->status < 300;

    webhook->call = NULL;
    if (!is_taken && ++webhook->tries == TRIES_MAX) {
        notice("the webhook at %s fails, so some cards were not announced: %s", webhook->endpoint.authority,
               result->failure);
        webhook->failures++;
    }
    if (is_taken || webhook->tries == TRIES_MAX) {
        json_decref(webhook->message);
        webhook->message = NULL;
        webhook->tries = 0;
    }
    uv_timer_start(&webhook->timer, on_due, PAUSE_MS, 0);
}

static void on_due(uv_timer_t *timer)
{
    struct webhook *webhook = CONTAINER_OF(timer, struct webhook, timer);

    if (!webhook->message && json_array_size(webhook->cards) > 0) {
        webhook->message = message_of(webhook);
        json_array_clear(webhook->cards);
        webhook->unlisted = 0;
    }
    if (webhook->message)
        webhook->call = gateway_call_start(
            &webhook->endpoint,
            (struct gateway_call_plan){"POST", webhook->query, json_incref(webhook->message)}, on_answer,
            webhook);
}

void webhook_start(struct webhook *webhook, uv_loop_t *loop)
{
    struct error error = {0};

    uv_timer_init(loop, &webhook->timer);
    if (gateway_endpoint_start(&webhook->endpoint, loop, NULL, &error))
        webhook->cards = json_array();
    else
        notice("no card is announced: %s", error_cause(&error).text);
    error_clear(&error);
}

/* Slack reads these three even in plain text. */
static void write_escaped(struct writer *line, const char *text)
{
    for (; *text; text++) {
        if (strchr("&<>", *text))
            writer_text(line, *text == '&' ? "&amp;" : *text == '<' ? "&lt;" : "&gt;");
        else
            writer_char(line, *text);
    }
}

void webhook_announce(struct webhook *webhook, const json_t *sandbox, const struct grant_entry *request)
{
    char text[2 * KIB]; /* Slack takes 3,000 characters */
    struct writer line = WRITER_OVER(text);

    if (json_array_size(webhook->cards) == CARDS_LISTED_MAX) {
        webhook->unlisted++;
        return;
    }
    if (json_array_size(webhook->cards) == 0)
        snprintf(webhook->first_id, sizeof webhook->first_id, "%s", request->id.text);
    writer_format(&line, "%s, of %s, asks for ", json_text(sandbox, "name"), json_text(sandbox, "owner"));
    write_escaped(&line, request->line.method);
    writer_format(&line, "%s%s:%u", request->line.method[0] ? " " : "", request->host.text, request->port);
    write_escaped(&line, request->line.path);
    if (json_array_append_new(webhook->cards, json_stringn(line.data, line.length)) == 0 && !webhook->call &&
        !uv_is_active((uv_handle_t *)&webhook->timer))
        uv_timer_start(&webhook->timer, on_due, GATHER_MS, 0);
}

void webhook_stop(struct webhook *webhook)
{
    gateway_call_cancel(webhook->call);
    uv_close((uv_handle_t *)&webhook->timer, NULL);
    gateway_endpoint_stop(&webhook->endpoint);
    json_decref(webhook->cards);
    json_decref(webhook->message);
}
