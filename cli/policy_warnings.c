#include "cli/policy_warnings.h"

#include "program/message.h"

#include <libpsl.h>
#include <stdio.h>
#include <string.h>

#define WARNINGS_MAX 100

struct review {
    const struct policy *policy;
    const char *path;
    psl_ctx_t *suffixes;
    size_t count;
};

static void warn(struct review *review, uint32_t line, const char *subject, const char *words,
                 const char *more)
{
    if (review->count++ < WARNINGS_MAX)
        message_from(line && review->path ? arena_format("%s:%u", review->path, line) : message_program(),
                     "warning: %s %s%s", subject, words, more);
}

/*
 * The public suffix list has only names below these, and libpsl cannot be asked for what lies below a name.
 */
static bool is_above_customer_names(const char *name)
{
    static const char *const cloud_domains[] = {"amazonaws.com",
                                                "windows.net",
                                                "core.windows.net",
                                                "azure.com",
                                                "googleusercontent.com",
                                                "aliyuncs.com",
                                                "oraclecloud.com",
                                                "digitaloceanspaces.com",
                                                "linodeobjects.com",
                                                "cloudflarestorage.com",
                                                "r2.cloudflarestorage.com",
                                                "backblazeb2.com",
                                                "fastly.net"};

    for (size_t i = 0; i < COUNT_OF(cloud_domains); i++) {
        if (strcmp(name, cloud_domains[i]) == 0)
            return true;
    }
    return false;
}

static bool is_loopback_name(const char *name)
{
    return slice_equals(slice_tail(slice_of(name), '.'), "localhost");
}

static void review_rule(struct review *review, const struct ruleset_entry *rule)
{
    struct slice text = slice_of(rule->text);
    bool is_wildcard = slice_starts_with(text, "*.");
    char sample[HOSTNAME_MAX + 8];
    struct hostname name;

    /* For a wildcard, a name below it that no rule spells out. */
    snprintf(sample, sizeof sample, "%s%s", is_wildcard ? "_" : "",
             is_wildcard ? rule->text + 1 : rule->text);
    if (hostname_parse(slice_of(sample), &name) != HOSTNAME_VALID) {
        warn(review, rule->line, rule->text, "can never match: no name below it is short enough", "");
        return;
    }
    const struct ruleset_entry *denial = ruleset_match(&review->policy->deny, &name);
    if (denial && (!is_wildcard || denial->text[0] == '*'))
        warn(review, rule->line, rule->text, "can never match: deny_domains has ", denial->text);
    else if (is_loopback_name(rule->text))
        warn(review, rule->line, rule->text,
             "can never match: such names are loopback, which is always refused", "");
    else if (is_wildcard && (psl_is_public_suffix(review->suffixes, rule->text + 2) ||
                             psl_is_public_suffix(review->suffixes, sample)))
        warn(review, rule->line, rule->text,
             "is a public suffix: anyone can own a name below it. Allow the exact ones that you need", "");
    else if (is_wildcard && is_above_customer_names(rule->text + 2))
        warn(review, rule->line, rule->text,
             "covers hosts that anyone can rent. Allow the exact ones that you need", "");
}

static void review_service(struct review *review, const struct service *service)
{
    struct hostname name;
    const struct ruleset_entry *denial = hostname_parse(slice_of(service->host.text), &name) == HOSTNAME_VALID
                                             ? ruleset_match(&review->policy->deny, &name)
                                             : NULL;

    if (denial)
        warn(review, service->line, service->host.text, "can never match as a service: deny_domains has ",
             denial->text);
    else if (is_loopback_name(service->host.text))
        warn(review, service->line, service->host.text,
             "can never match as a service: such names are loopback, which is always refused", "");
}

void policy_warnings_tell(const struct policy *policy, const char *path)
{
    struct review review = {policy, path, psl_latest(NULL)};
    size_t count = policy->allow.count;

    if (policy->mode == POLICY_OPEN)
        message("warning: mode: open has no sidecar, so no rule applies and nothing is logged");
    if (policy->mode == POLICY_ISOLATED && count + policy->services.count > 0)
        message("warning: mode: isolated refuses everything, so its rules and services can never match");
    for (size_t i = 0; i < count; i++)
        review_rule(&review, policy->allow.entries[i]);
    for (size_t i = 0; i < policy->services.count; i++)
        review_service(&review, &policy->services.items[i]);
    if (policy->upstream_proxy.connects_by_name)
        message("warning: connect_by: name leaves the address check to the upstream proxy");
    if (review.count > WARNINGS_MAX)
        message("and %zu more warnings", review.count - WARNINGS_MAX);
    psl_free(review.suffixes);
}
