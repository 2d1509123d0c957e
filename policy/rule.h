/* One rule as the operator wrote it: an exact name, or "*.name" for every name below it. */
#pragma once

#include "policy/hostname.h"
#include "policy/problems.h"

struct rule {
    bool is_wildcard;
    struct hostname name;
};

/* Anything that is not a rule is reported at `place`, with what to write instead. */
MUST_USE bool rule_parse(struct slice text, struct rule *rule, struct problems *problems, struct place place);
