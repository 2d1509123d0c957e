#pragma once

#include "http/request.h"

/*
 * How a browser shows a published port's token: once in a link, and from then on in a cookie.
 *
 * A cookie ignores ports, so each sandbox has a site of its own, ID.localhost. The link has another origin
 * than the sandbox's pages, so that no service worker of theirs can see it.
 */

#define BROWSER_ACCESS_COOKIE_PREFIX "postern-"

struct browser_access {
    const char *site;
    const char *link_prefix; /* of the link's host, before the site */
    const char *link_path;   /* before the token */
    const char *token;
};

enum browser_verdict {
    BROWSER_WITHOUT_TOKEN,
    BROWSER_FROM_ANOTHER_SITE,
    BROWSER_OPENS_LINK,
    BROWSER_ADMITTED,
};

/* `host` gets what the request's Host header names, unless the verdict is the first. */
enum browser_verdict browser_access_judge(const struct browser_access *access,
                                          const struct http_request *request, struct target *host);

/* The response to the link: it sets the cookie, and leads on to the sandbox's first page. */
void browser_access_write_welcome(const struct browser_access *access, const struct http_request *request,
                                  const struct target *host, struct writer *response);

/* Takes every sandbox's cookie out of the head. The other cookies are then in `storage`, of HTTP_HEAD_MAX
 * bytes. */
void browser_access_remove_cookies(struct http_head *head, struct writer *storage);
