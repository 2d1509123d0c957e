#include "launcher/policy_review.h"

#include "config/policy_warnings.h"

#include <libpsl.h>

/* Loading the list takes time, which a policy without a wildcard does not pay. */
static void review(const struct policy *policy, const struct ruleset *rules, psl_ctx_t **suffixes,
                   struct warning_list *list)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct ruleset_entry *rule = rules->entries[i];
        struct hostname below;

        if (rule->text[0] != '*' || policy_warnings_cover(policy, rule) || !ruleset_sample(rule, &below))
            continue;
        *suffixes = *suffixes ? *suffixes : psl_latest(NULL);
        if (psl_is_public_suffix(*suffixes, rule->text + 2) || psl_is_public_suffix(*suffixes, below.text))
            policy_warnings_add(
                list, rule->file, rule->line, rule->text,
                "is a public suffix: anyone can own a name below it. Allow the exact ones that you need");
    }
}

void policy_review_tell_public_suffixes(const struct policy *policy)
{
    struct warning_list list = {0};
    psl_ctx_t *suffixes = NULL;

    review(policy, &policy->allow, &suffixes, &list);
    review(policy, &policy->requests.hosts, &suffixes, &list);
    for (size_t i = 0; i < policy->secrets.count; i++)
        review(policy, &policy->secrets.items[i].hosts, &suffixes, &list);
    policy_warnings_end(&list);
    psl_free(suffixes);
}

void policy_review_tell(const struct policy *policy)
{
    policy_review_tell_public_suffixes(policy);
    policy_warnings_tell(policy);
}
