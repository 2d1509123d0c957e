#include "config/policy_warnings.h"

#include "base/notice.h"
#include "config/policy_source.h"

#include <stdio.h>
#include <string.h>

#define WARNINGS_MAX 100

/* Empty if there is nothing to say. */
struct words {
    char text[HOSTNAME_MAX + 100];
};

static struct words words_of(const char *first, const char *second)
{
    struct words words;

    snprintf(words.text, sizeof words.text, "%s%s", first, second);
    return words;
}

void policy_warnings_add(struct warning_list *list, const char *file, uint32_t line, const char *subject,
                         const char *words)
{
    if (!words[0] || list->count++ >= WARNINGS_MAX)
        return;
    if (line && file)
        notice("%s:%u: warning: %s %s", file, line, subject, words);
    else
        notice("warning: %s %s", subject, words);
}

void policy_warnings_end(const struct warning_list *list)
{
    if (list->count > WARNINGS_MAX)
        notice("and %zu more warnings", list->count - WARNINGS_MAX);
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

static struct words review_rule(const struct policy *policy, const struct ruleset_entry *rule)
{
    struct hostname name;

    if (!ruleset_sample(rule, &name))
        return words_of("can never match: no name below it is short enough", "");
    const struct ruleset_entry *denial = ruleset_match(&policy->deny, &name);
    bool is_wildcard = rule->text[0] == '*';

    if (denial && (!is_wildcard || denial->text[0] == '*'))
        return words_of("can never match: deny_domains has ", denial->text);
    if (policy_is_loopback_name(&name))
        return words_of("can never match: such names are loopback, which is always refused",
                        ". For a port of this machine, use --host-port");
    if (is_wildcard && is_above_customer_names(rule->text + 2))
        return words_of("covers hosts that anyone can rent. Allow the exact ones that you need", "");
    return words_of("", "");
}

static struct words review_service(const struct policy *policy, const struct service *service)
{
    struct hostname name;

    struct address_range first_of_range = {inside_range(&policy->inside.range).first, 126};

    if (service->is_literal && policy->inside.is_transparent &&
        address_is_in(&service->ranges[0].first, &first_of_range))
        return words_of("is one of the sandbox's own addresses, so only the proxy's clients reach it: set "
                        "another synthetic_range",
                        "");
    if (hostname_parse(slice_of(service->host.text), &name) != HOSTNAME_VALID)
        return words_of("", "");
    const struct ruleset_entry *denial = ruleset_match(&policy->deny, &name);

    if (denial)
        return words_of("can never match as a service: deny_domains has ", denial->text);
    if (policy_is_loopback_name(&name))
        return words_of("can never match as a service: such names are loopback, which is always refused",
                        ". For a port of this machine, use --host-port");
    return words_of("", "");
}

static struct words review_inspected(const struct policy *policy, const struct ruleset_entry *rule)
{
    for (size_t index = 0; index < policy->services.count; index++) {
        const struct service *service = &policy->services.items[index];
        struct hostname name;

        if (service->protocol == PROTOCOL_OTHER &&
            hostname_parse(slice_of(service->host.text), &name) == HOSTNAME_VALID &&
            policy_inspecting_rule(policy, &name) == rule)
            return words_of("has each request judged, so this tcp service is refused: ", service->host.text);
    }
    return review_rule(policy, rule);
}

static void review_inspected_hosts(const struct policy *policy, const struct ruleset *hosts,
                                   struct warning_list *list)
{
    for (size_t i = 0; i < hosts->count; i++)
        policy_warnings_add(list, hosts->entries[i]->file, hosts->entries[i]->line, hosts->entries[i]->text,
                            review_inspected(policy, hosts->entries[i]).text);
}

bool policy_warnings_cover(const struct policy *policy, const struct ruleset_entry *rule)
{
    return review_rule(policy, rule).text[0] != '\0';
}

void policy_warnings_tell(const struct policy *policy)
{
    struct warning_list list = {0};

    policy_source_warn(policy);
    if (policy->mode == POLICY_ISOLATED &&
        (policy->allow.count + policy->services.count + policy->inside.host_ports.count > 0 ||
         policy_inspects(policy)))
        notice("warning: mode: isolated refuses everything, so its rules and services can never match");
    for (size_t i = 0; i < policy->allow.count; i++) {
        const struct ruleset_entry *rule = policy->allow.entries[i];

        policy_warnings_add(&list, rule->file, rule->line, rule->text, review_rule(policy, rule).text);
    }
    for (size_t i = 0; i < policy->services.count; i++) {
        const struct service *service = &policy->services.items[i];

        policy_warnings_add(&list, service->file, service->line, service->host.text,
                            review_service(policy, service).text);
    }
    review_inspected_hosts(policy, &policy->requests.hosts, &list);
    for (size_t i = 0; i < policy->secrets.count; i++)
        review_inspected_hosts(policy, &policy->secrets.items[i].hosts, &list);
    policy_warnings_end(&list);
    if (policy->upstream_proxy.connects_by_name)
        notice("warning: connect_by: name leaves the address check to the upstream proxy%s",
               policy->denied_addresses.count > 0 ? ", which knows nothing of deny_addresses" : "");
}
