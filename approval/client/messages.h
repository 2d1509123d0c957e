/* Requests and decisions as JSON, the same on the channel and in the gateway's API. */
#pragma once

#include "policy/grant_table.h"

#include <jansson.h>

/* The most seconds that a gateway holds a call, and the most rules that a sidecar reports. */
#define MESSAGES_WAIT_MAX 25
#define MESSAGES_RULES_MAX 1000

/* How many of a frozen sandbox's latest violations are shown. */
#define MESSAGES_TRAIL_MAX 20

/* Both make an array, or NULL when memory runs out. */
json_t *messages_undecided(const struct grant_table *grants);
json_t *messages_allow_rules(const struct policy *policy);

/* As `method` and `path`, which are left out if there is no line. The first gives `object`. */
json_t *messages_add_line(json_t *object, const struct request_line *line);
MUST_USE bool messages_read_line(const json_t *object, struct request_line *line);

/* Reads one of messages_undecided's items. */
MUST_USE bool messages_read_request(json_t *object, struct grant_entry *request);

MUST_USE bool messages_read_decision(json_t *object, struct decision *decision);
json_t *messages_decision(const struct decision *decision);

/*
 * In the gateway's API, the items that have a method and a path travel in a list of their own. An older
 * gateway or sidecar ignores that list, where it would have taken its items for ones about the whole host.
 */
json_t *messages_keep_apart(json_t *body, const json_t *all, const char *key,
                            const char *http_key); /* gives `body` */
json_t *messages_join(const json_t *body, const char *key,
                      const char *http_key); /* NULL unless they are lists */
