#include "approval/gateway/look_alikes.h"

#include "approval/gateway/host_facts.h"

#include <stdlib.h>

/* Shorter domains are often two edits apart by chance. */
#define DISTINCTIVE_LENGTH 10

struct known_name {
    const char *rule;
    bool is_wildcard;
    struct hostname name;
    size_t domain; /* where that starts in the name */
    size_t suffix; /* where the public suffix does */
};

static bool read_name(const json_t *text, struct known_name *known)
{
    const char *rule = json_is_string(text) ? json_string_value(text) : "";

    *known = (struct known_name){rule, slice_starts_with(slice_of(rule), "*.")};
    if (hostname_parse(slice_of(rule + (known->is_wildcard ? 2 : 0)), &known->name) != HOSTNAME_VALID)
        return false;
    known->domain = (size_t)(host_facts_domain(known->name.text) - known->name.text);
    known->suffix = known->domain + strcspn(known->name.text + known->domain, ".");
    return true;
}

static const char *domain_of(const struct known_name *known)
{
    return known->name.text + known->domain;
}

/* An edit adds, drops or changes a letter, swaps two, or writes "rn" for "m" or "vv" for "w". */
static bool is_within(const char *one, const char *other, unsigned edits)
{
    for (; *one && *one == *other; other++)
        one++;
    if (!*one && !*other)
        return true;
    if (edits-- == 0)
        return false;
    if ((*one && is_within(one + 1, other, edits)) || (*other && is_within(one, other + 1, edits)))
        return true;
    if (!*one || !*other)
        return false;
    bool is_swapped = one[0] == other[1] && one[1] == other[0];
    bool is_split =
        (strncmp(one, "rn", 2) == 0 && *other == 'm') || (strncmp(one, "vv", 2) == 0 && *other == 'w');
    return is_within(one + 1, other + 1, edits) || (is_swapped && is_within(one + 2, other + 2, edits)) ||
           (is_split && is_within(one + 2, other + 1, edits));
}

static bool is_separator(char character)
{
    return character == '.' || character == '-' || character == '\0';
}

/* As pypi.org.example.com and pypi-org.com do. */
static bool contains_domain(const char *host, const char *domain)
{
    for (const char *word = host; *word; word++) {
        size_t i = 0;

        if (word > host && !is_separator(word[-1]))
            continue;
        while (domain[i] && word[i] &&
               (word[i] == domain[i] || (is_separator(word[i]) && is_separator(domain[i]))))
            i++;
        if (!domain[i] && is_separator(word[i]))
            return true;
    }
    return false;
}

/* A company often has its name under several suffixes, and then with other names in front. */
static bool differs_only_in_suffix(const struct known_name *host, const struct known_name *allowed)
{
    struct slice ours = {host->name.text, host->suffix};
    struct slice theirs = {allowed->name.text, allowed->suffix};

    if (!allowed->is_wildcard)
        return slice_same(ours, theirs);
    return slice_same(slice_after(ours, host->domain), slice_after(theirs, allowed->domain));
}

static bool resembles(const struct known_name *host, const struct known_name *allowed,
                      bool is_of_a_known_domain)
{
    const char *theirs = domain_of(allowed);

    if (strcmp(domain_of(host), theirs) == 0)
        return strcmp(host->name.text, allowed->name.text) != 0 &&
               is_within(host->name.text, allowed->name.text, 1);
    return !is_of_a_known_domain &&
           (differs_only_in_suffix(host, allowed) || contains_domain(host->name.text, theirs) ||
            is_within(domain_of(host), theirs,
                      allowed->name.length - allowed->domain < DISTINCTIVE_LENGTH ? 1 : 2));
}

static const char *find_one(const struct known_name *host, const struct known_name *rules, size_t count)
{
    bool is_of_a_known_domain = false;

    for (size_t i = 0; i < count && !is_of_a_known_domain; i++)
        is_of_a_known_domain = strcmp(domain_of(host), domain_of(&rules[i])) == 0;
    for (size_t i = 0; i < count; i++) {
        if (resembles(host, &rules[i], is_of_a_known_domain))
            return rules[i].rule;
    }
    return NULL;
}

json_t *look_alikes_find(const json_t *hosts, const json_t *rules)
{
    struct known_name *known = calloc(json_array_size(rules) + 1, sizeof *known);
    json_t *found = json_object();
    struct known_name host;
    size_t count = 0;

    INVARIANT(known != NULL); /* a card without its warning would mislead */
    for (size_t i = 0; i < json_array_size(rules); i++)
        count += read_name(json_array_get(rules, i), &known[count]);
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *rule = read_name(json_array_get(hosts, i), &host) ? find_one(&host, known, count) : NULL;

        if (rule)
            json_object_set_new(found, host.name.text, json_string(rule));
    }
    free(known);
    return found;
}
