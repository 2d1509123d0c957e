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

/* Reads one of messages_undecided's items. */
MUST_USE bool messages_read_request(json_t *object, struct grant_entry *request);

MUST_USE bool messages_read_decision(json_t *object, struct decision *decision);
json_t *messages_decision(const struct decision *decision);
