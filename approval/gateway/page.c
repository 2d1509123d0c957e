#include "approval/gateway/page.h"

EMBED(page_html, "index.html");
EMBED(page_css, "page.css");
EMBED(page_icon, "icon.svg");
EMBED(page_activity, "activity.js");
EMBED(page_address, "address.js");
EMBED(page_api, "api.js");
EMBED(page_caller, "caller.js");
EMBED(page_card, "card.js");
EMBED(page_cards, "cards.js");
EMBED(page_decisions, "decisions.js");
EMBED(page_elements, "elements.js");
EMBED(page_findings, "findings.js");
EMBED(page_freezes, "freezes.js");
EMBED(page_guard, "guard.js");
EMBED(page_keys, "keys.js");
EMBED(page_main, "main.js");
EMBED(page_notifications, "notifications.js");
EMBED(page_outcomes, "outcomes.js");
EMBED(page_sandboxes, "sandboxes.js");
EMBED(page_selection, "selection.js");
EMBED(page_words, "words.js");

#define SCRIPT "text/javascript; charset=utf-8"

static const struct {
    const char *path;
    const char *type;
    const char *text;
} files[] = {
    {"/", "text/html; charset=utf-8", page_html},
    {"/page.css", "text/css; charset=utf-8", page_css},
    {"/icon.svg", "image/svg+xml", page_icon},
    {"/activity.js", SCRIPT, page_activity},
    {"/address.js", SCRIPT, page_address},
    {"/api.js", SCRIPT, page_api},
    {"/caller.js", SCRIPT, page_caller},
    {"/card.js", SCRIPT, page_card},
    {"/cards.js", SCRIPT, page_cards},
    {"/decisions.js", SCRIPT, page_decisions},
    {"/elements.js", SCRIPT, page_elements},
    {"/findings.js", SCRIPT, page_findings},
    {"/freezes.js", SCRIPT, page_freezes},
    {"/guard.js", SCRIPT, page_guard},
    {"/keys.js", SCRIPT, page_keys},
    {"/main.js", SCRIPT, page_main},
    {"/notifications.js", SCRIPT, page_notifications},
    {"/outcomes.js", SCRIPT, page_outcomes},
    {"/sandboxes.js", SCRIPT, page_sandboxes},
    {"/selection.js", SCRIPT, page_selection},
    {"/words.js", SCRIPT, page_words},
};

bool page_serve(struct exchange *exchange, const struct http_request *request)
{
    struct slice path = slice_first(request->path, slice_span_until(request->path, "?"));

    if (!slice_equals(request->method, "GET") && !request->expectation.is_head)
        return false;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (slice_equals(path, files[i].path)) {
            server_answer(exchange, 200, files[i].type, slice_of(files[i].text));
            return true;
        }
    }
    return false;
}
