#pragma once

#include "http/request.h"

/*
 * How a browser shows a published port's token: once in a link, and from then on in a cookie.
 *
 * A cookie ignores ports, so each sandbox has a site of its own, ID.localhost. The link has another origin
 * than the sandbox's pages, so that no service worker of theirs can see it.
 */

#define BROWSER_ACCESS_COOKIE_PREFIX "postern-"
#define BROWSER_ACCESS_RESPONSE_MAX (4 * KIB)

struct browser_access {
    const char *site;
    const char *link_prefix; /* of the link's host, before the site */
    const char *parameter;   /* of the link's query, with its "=" */
    const char *token;
};

enum browser_verdict {
    BROWSER_WITHOUT_TOKEN,
    BROWSER_FROM_ANOTHER_SITE,
    BROWSER_WANTS_WORKER, /* on an address, where the link has no origin of its own */
    BROWSER_OPENS_LINK,
    BROWSER_ASKS_FOR_CORS, /* a preflight between two of the sandbox's ports, which never has a cookie */
    BROWSER_ADMITTED,
};

/* `host` gets what the request's Host header names, unless the verdict is the first. */
enum browser_verdict browser_access_judge(const struct browser_access *access,
                                          const struct http_request *request, struct target *host);

/* The response to the link: it sets the cookie, and leads on to the same path without the token. */
void browser_access_write_welcome(const struct browser_access *access, const struct http_request *request,
                                  const struct target *host, struct writer *response);

/* The response to a preflight. The server still decides who may read its answer to the request that follows.
 */
void browser_access_write_consent(const struct http_request *request, struct writer *response);

/* Takes every sandbox's cookie, and a field with the token, out of the head. `storage` has HTTP_HEAD_MAX
 * bytes. */
void browser_access_remove_tokens(const struct browser_access *access, struct http_head *head,
                                  struct writer *storage);

/* Appends a Cookie field's value without any sandbox's cookie. That is never longer, and may be empty. */
struct slice browser_access_write_other_cookies(struct slice cookies, struct writer *storage);
