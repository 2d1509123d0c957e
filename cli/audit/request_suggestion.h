/* The `requests` and `secrets` of the policy that `audit --suggest` writes. */
#pragma once

#include "audit/tally.h"
#include "policy/problems.h"

/* All zeros is empty. */
struct request_suggestion {
    struct tally rules;   /* by "HOST RULE" */
    struct tally secrets; /* by "NAME HOST" */
    struct problems scratch;
};

/* For a `request` record. */
void request_suggestion_add(struct request_suggestion *suggestion, const struct audit_entry *entry);

/* Frees it too. Returns whether it covers all that got through. */
bool request_suggestion_print(struct request_suggestion *suggestion);
