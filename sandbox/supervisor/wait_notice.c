#include "sandbox/supervisor/wait_notice.h"

#include "approval/client/login.h"
#include "approval/client/messages.h"
#include "base/clock.h"
#include "base/json.h"
#include "program/message.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MINUTE_MS 60000
#define NOTICES_IN_A_MINUTE 5

static bool was_waiting(const json_t *before, const struct request_id *id)
{
    for (size_t i = 0; i < json_array_size(before); i++) {
        const json_t *request = json_array_get(before, i);
        if (strcmp(json_text(request, "request_id"), id->text) == 0)
            return json_number_at(request, "waiting") > 0;
    }
    return false;
}

static struct wait_words words_for(const struct spec *spec, const struct grant_entry *request,
                                   const char *decision)
{
    const struct request_line *line = &request->line;
    struct wait_words words;

    snprintf(words.text, sizeof words.text, "%s%s%s:%u%s %s, and waits up to %u s for %s", line->method,
             line->method[0] ? " " : "", request->host.text, request->port, line->path,
             line->method[0] ? "needs approval" : "is not on the allowlist", spec->policy.approval_wait,
             decision);
    return words;
}

/* The link holds the operator's token, so it goes to a terminal only: a pipe may lead to a log or a model. */
void wait_notice_tell(const struct wait_notice *notice, const struct spec *spec,
                      const struct grant_entry *request)
{
    const char *id = request->id.text;

    message("%s", words_for(spec, request, "your decision").text);
    if (notice->page[0] && isatty(STDERR_FILENO))
        message_from("  decide at", "%s&card=%.8s", notice->page, id);
    else if (spec->gateway && !spec->gateway->is_unix)
        message_from("  decide at", "%s#card=%.8s", spec->gateway->url, id);
    message_from("  to allow it", "postern approve %.8s%s", id,
                 login_flags_for(spec->settings.gateway_url, spec->settings.token_path));
    if (notice->told_in_minute == NOTICES_IN_A_MINUTE)
        message("if more names wait, the gateway's page has them all, and so has `postern approvals`");
}

struct wait_words wait_notice_words(const struct spec *spec, const struct grant_entry *request)
{
    char decision[64];

    snprintf(decision, sizeof decision, "the operator's decision on request %.8s", request->id.text);
    return words_for(spec, request, decision);
}

bool wait_notice_find(struct wait_notice *notice, const json_t *before, const json_t *now, size_t *next,
                      struct grant_entry *request)
{
    if (clock_ms(CLOCK_BOOTTIME) - notice->minute_began_at > MINUTE_MS)
        notice->told_in_minute = 0;
    while (*next < json_array_size(now) && notice->told_in_minute < NOTICES_IN_A_MINUTE) {
        if (!messages_read_request(json_array_get(now, (*next)++), request) || !request->waiting ||
            was_waiting(before, &request->id))
            continue;
        if (notice->told_in_minute++ == 0)
            notice->minute_began_at = clock_ms(CLOCK_BOOTTIME);
        return true;
    }
    return false;
}

struct wait_words wait_notice_for_terminal(const struct spec *spec, const struct grant_entry *request)
{
    return words_for(spec, request, "your decision");
}

bool wait_notice_has_any(const json_t *requests)
{
    for (size_t i = 0; i < json_array_size(requests); i++) {
        if (json_number_at(json_array_get(requests, i), "waiting") > 0)
            return true;
    }
    return false;
}
