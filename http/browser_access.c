#include "http/browser_access.h"

#include <string.h>

#define ONWARD_PATH_MAX (2 * KIB)

static const char *find(struct slice text, const char *part)
{
    return memmem(text.data, text.length, part, strlen(part));
}

/* The token's parameter in the query, with its name; or empty. */
static struct slice find_parameter(const struct browser_access *access, struct slice path)
{
    slice_cut(&path, '?');
    while (path.length > 0) {
        struct slice parameter = slice_cut(&path, '&');

        if (slice_starts_with(parameter, access->parameter))
            return parameter;
    }
    return slice_of("");
}

static bool is_named(const struct target *host, const char *prefix, const char *site)
{
    struct slice name = hostname_slice(&host->host);

    return slice_starts_with(name, prefix) && slice_equals(slice_after(name, strlen(prefix)), site);
}

static struct slice site_id(const struct browser_access *access)
{
    return slice_first(slice_of(access->site), strcspn(access->site, "."));
}

static bool is_own_cookie(const struct browser_access *access, struct slice value)
{
    struct slice name = slice_cut(&value, '=');

    return slice_starts_with(name, BROWSER_ACCESS_COOKIE_PREFIX) &&
           slice_same_nocase(slice_after(name, strlen(BROWSER_ACCESS_COOKIE_PREFIX)), site_id(access)) &&
           slice_equals_in_constant_time(value, access->token);
}

static bool has_cookie(const struct browser_access *access, const struct http_head *head)
{
    for (size_t i = 0; i < head->field_count; i++) {
        struct slice cookies =
            slice_equals_nocase(head->fields[i].name, "cookie") ? head->fields[i].value : slice_of("");

        while (cookies.length > 0) {
            if (is_own_cookie(access, slice_trim(slice_cut(&cookies, ';'))))
                return true;
        }
    }
    return false;
}

/* On its own site, a sandbox's ports may call each other. On an address, another port may be anyone's. */
static bool names_us_or_nobody(const struct http_head *head, const char *field, const struct target *host,
                               bool is_own_site)
{
    struct slice value;
    struct target source;
    struct url url;
    size_t count = http_head_find(head, field, &value);

    return count == 0 ||
           (count == 1 && target_split_url(value, &url) &&
            !target_parse(url.authority, PORT_HTTP, &source).reason &&
            slice_same_nocase(source.written, host->written) && (is_own_site || source.port == host->port));
}

/* Browsers send Sec-Fetch-Site to localhost names, but neither for a WebSocket nor to other hosts without
 * TLS. */
static bool is_from_here(const struct http_head *head, const struct target *host, bool is_own_site)
{
    struct slice site;

    if (http_head_find(head, "sec-fetch-site", &site) == 0)
        return names_us_or_nobody(head, "origin", host, is_own_site) &&
               names_us_or_nobody(head, "referer", host, is_own_site);
    return slice_equals(site, "none") || slice_equals(site, "same-origin") ||
           (is_own_site && slice_equals(site, "same-site"));
}

static bool has_field(const struct http_head *head, const char *name)
{
    return http_head_find(head, name, &(struct slice){0}) > 0;
}

static bool is_own_preflight(const struct http_request *request, const struct target *host)
{
    return slice_equals(request->method, "OPTIONS") &&
           has_field(&request->head, "access-control-request-method") &&
           has_field(&request->head, "origin") && names_us_or_nobody(&request->head, "origin", host, true);
}

enum browser_verdict browser_access_judge(const struct browser_access *access,
                                          const struct http_request *request, struct target *host)
{
    struct slice value;

    if (request->form != HTTP_FORM_ORIGIN || http_head_find(&request->head, "host", &value) != 1 ||
        target_parse(value, PORT_HTTP, host).reason || !target_host_text(host).text[0])
        return BROWSER_WITHOUT_TOKEN;
    struct slice parameter = find_parameter(access, request->path);
    bool is_own_site = is_named(host, "", access->site);

    if (parameter.length > 0)
        return slice_equals_in_constant_time(slice_after(parameter, strlen(access->parameter)), access->token)
                   ? BROWSER_OPENS_LINK
                   : BROWSER_WITHOUT_TOKEN;
    if (is_own_site && is_own_preflight(request, host))
        return BROWSER_ASKS_FOR_CORS;
    if (is_named(host, access->link_prefix, access->site) || !has_cookie(access, &request->head) ||
        find(request->path, access->token))
        return BROWSER_WITHOUT_TOKEN;
    if (!is_own_site && has_field(&request->head, "service-worker"))
        return BROWSER_WANTS_WORKER;
    return is_from_here(&request->head, host, is_own_site) ? BROWSER_ADMITTED : BROWSER_FROM_ANOTHER_SITE;
}

static void write_onward_path(const struct browser_access *access, struct slice path, struct writer *response)
{
    struct slice parameter = find_parameter(access, path);
    size_t before = (size_t)(parameter.data - path.data);
    struct slice after = slice_after(path, before + parameter.length + 1);

    if (path.length > ONWARD_PATH_MAX) {
        writer_char(response, '/');
        return;
    }
    writer_slice(
        response,
        slice_first(path, after.length > 0 ? before : before - 1)); /* a last one takes its ? or & along */
    writer_slice(response, after);
}

/* After a click on another site, a redirect would still count as that site's, and so carry no strict cookie.
 */
void browser_access_write_welcome(const struct browser_access *access, const struct http_request *request,
                                  const struct target *host, struct writer *response)
{
    struct slice site = slice_of("none");
    bool has_site = is_named(host, access->link_prefix, access->site);

    http_head_find(&request->head, "sec-fetch-site", &site);
    bool may_redirect = slice_equals(site, "none") && !has_field(&request->head, "referer");

    writer_text(response, may_redirect ? "HTTP/1.1 303 See Other\r\nLocation: "
                                       : "HTTP/1.1 200 OK\r\nRefresh: 0; url=");
    writer_format(response, "http://%s:%u", has_site ? access->site : target_host_text(host).text,
                  host->port);
    write_onward_path(access, request->path, response);
    writer_format(response,
                  "\r\nSet-Cookie: " BROWSER_ACCESS_COOKIE_PREFIX
                  "%.*s=%s; Path=/; HttpOnly; SameSite=Strict%s%s\r\n",
                  SLICE_ARGS(site_id(access)), access->token, has_site ? "; Domain=" : "",
                  has_site ? access->site : "");
    writer_text(response, "Content-Type: text/html\r\nContent-Length: 0\r\nReferrer-Policy: "
                          "no-referrer\r\nCache-Control: no-store\r\n");
    http_head_write_end(false, response);
}

void browser_access_write_consent(const struct http_request *request, struct writer *response)
{
    static const char *const echoes[][2] = {{"origin", "Origin"},
                                            {"access-control-request-method", "Methods"},
                                            {"access-control-request-headers", "Headers"}};
    struct slice value;

    writer_text(response, "HTTP/1.1 204 No Content\r\nAccess-Control-Allow-Credentials: true\r\n");
    for (size_t i = 0; i < COUNT_OF(echoes); i++) {
        if (http_head_find(&request->head, echoes[i][0], &value) == 1)
            writer_format(response, "Access-Control-Allow-%s: %.*s\r\n", echoes[i][1],
                          SLICE_ARGS(slice_first(value, KIB)));
    }
    http_head_write_end(false, response);
}

struct slice browser_access_write_other_cookies(struct slice cookies, struct writer *storage)
{
    size_t start = storage->length;

    while (cookies.length > 0) {
        struct slice cookie = slice_cut(&cookies, ';');

        if (slice_starts_with(slice_trim(cookie), BROWSER_ACCESS_COOKIE_PREFIX))
            continue;
        writer_text(storage, storage->length > start ? ";" : "");
        writer_slice(storage, cookie);
    }
    return slice_trim(slice_after(writer_result(storage), start));
}

void browser_access_remove_tokens(const struct browser_access *access, struct http_head *head,
                                  struct writer *storage)
{
    size_t kept = 0;

    for (size_t i = 0; i < head->field_count; i++) {
        struct http_field field = head->fields[i];
        bool is_cookie = slice_equals_nocase(field.name, "cookie");

        if (is_cookie)
            field.value = browser_access_write_other_cookies(field.value, storage);
        if ((!is_cookie || field.value.length > 0) && !find(field.value, access->token))
            head->fields[kept++] = field;
    }
    head->field_count = kept;
}
