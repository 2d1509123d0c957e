/* What another policy's rules for requests would make of an audit record. */
#pragma once

#include "audit/entry.h"
#include "policy/policy.h"

struct request_replay {
    enum {
        REQUEST_UNCHANGED, /* or the record has no request */
        REQUEST_NEWLY_ALLOWED,
        REQUEST_NEWLY_DENIED,
        REQUEST_UNKNOWN, /* the record says too little */
    } change;
    const char *cause; /* of a change: a reason, a rule, or a remark in brackets */
};

struct request_replay request_replay_of(const struct policy *policy, const struct audit_entry *entry);
