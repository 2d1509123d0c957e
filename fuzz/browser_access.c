/* A browser's request to a published port: it needs the token, and no cookie of Postern's goes on. */
#include "http/browser_access.h"
#include "fuzz/target.h"
#include "http/scan.h"

#include <string.h>

#define TOKEN "t0ken"

static const struct browser_access access = {"id.localhost", "open.", "postern_token=", TOKEN};

static bool has_token(struct slice text)
{
    return memmem(text.data, text.length, TOKEN, strlen(TOKEN)) != NULL;
}

static void check_cookies(struct http_head *head)
{
    static char storage[HTTP_HEAD_MAX];
    struct writer writer = WRITER_OVER(storage);

    browser_access_remove_tokens(&access, head, &writer);
    HOLDS(!writer.failed);
    for (size_t i = 0; i < head->field_count; i++) {
        struct slice cookies =
            slice_equals_nocase(head->fields[i].name, "cookie") ? head->fields[i].value : slice_of("");

        HOLDS(!has_token(head->fields[i].value));
        while (cookies.length > 0)
            HOLDS(!slice_starts_with(slice_trim(slice_cut(&cookies, ';')), BROWSER_ACCESS_COOKIE_PREFIX));
    }
}

void target_run(struct slice input)
{
    static struct http_request request;
    char bytes[BROWSER_ACCESS_RESPONSE_MAX];
    struct writer welcome = WRITER_OVER(bytes);
    struct target host;
    struct slice head;

    if (http_scan_head(&(struct http_scan){0}, input, &head).reason || head.length == 0 ||
        http_request_parse(head, &request).reason)
        return;
    enum browser_verdict verdict = browser_access_judge(&access, &request, &host);

    HOLDS(verdict == BROWSER_WITHOUT_TOKEN || verdict == BROWSER_ASKS_FOR_CORS || has_token(head));
    if (verdict == BROWSER_ASKS_FOR_CORS)
        browser_access_write_consent(&request, &welcome);
    if (verdict == BROWSER_OPENS_LINK)
        browser_access_write_welcome(&access, &request, &host, &welcome);
    HOLDS(!welcome.failed);
    HOLDS(verdict != BROWSER_ADMITTED || !has_token(request.path));
    check_cookies(&request.head);
}
