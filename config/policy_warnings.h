/*
 * What is valid in a policy, and yet is probably not what its writer meant. launcher/policy_review.h adds
 * what takes the public suffix list, which the sidecar does not have.
 */
#pragma once

#include "policy/policy.h"

/* Gives each warning as a notice. */
void policy_warnings_tell(const struct policy *policy);

/* Whether that has a warning for this allow rule. */
bool policy_warnings_cover(const struct policy *policy, const struct ruleset_entry *rule);

/* Gives notices about single rules, and only counts them once there are too many. */
struct warning_list {
    size_t count;
};

void policy_warnings_add(struct warning_list *list, const char *file, uint32_t line, const char *subject,
                         const char *words);
void policy_warnings_end(const struct warning_list *list);
