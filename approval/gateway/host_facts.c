#include "approval/gateway/host_facts.h"

#include "base/json.h"
#include "base/spelling.h"

#include <idn2.h>
#include <libpsl.h>
#include <string.h>

/* Shorter domains are often two edits apart by chance. */
#define DISTINCTIVE_LENGTH 8

static psl_ctx_t *suffixes;

/* The part that its owner registered; all of a name that is itself a public suffix. */
static const char *domain_of(const char *host)
{
    if (!suffixes)
        suffixes = psl_latest(NULL);
    const char *domain = psl_registrable_domain(suffixes, host);

    return domain ? domain : host;
}

/* Only text that is a valid name, and so has no control or direction characters. */
static json_t *unicode_form(const char *host)
{
    char *decoded = NULL;
    struct hostname again;
    bool is_valid = idn2_to_unicode_8z8z(host, &decoded, 0) == IDN2_OK && strcmp(decoded, host) != 0 &&
                    hostname_parse_unicode(slice_of(decoded), &again) == HOSTNAME_VALID &&
                    strcmp(again.text, host) == 0;
    json_t *form = is_valid ? json_string(decoded) : json_null();

    idn2_free(decoded);
    return form;
}

void host_facts_add(json_t *request)
{
    const char *host = json_text(request, "host");
    bool is_punycode = slice_starts_with(slice_of(host), "xn--") || strstr(host, ".xn--");

    json_object_set_new(request, "domain", json_string(domain_of(host)));
    json_object_set_new(request, "punycode", json_boolean(is_punycode));
    json_object_set_new(request, "unicode_host", is_punycode ? unicode_form(host) : json_null());
}

static bool is_within(const char *one, const char *other, size_t edits)
{
    size_t lengths[] = {strlen(one), strlen(other)};

    /* spelling_distance compares only the start of a name, so long names are not compared. */
    return lengths[0] <= 64 && lengths[0] <= lengths[1] + edits && lengths[1] <= lengths[0] + edits &&
           spelling_distance(slice_of(one), other) <= edits;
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

static bool resembles(const char *host, const char *domain, const char *allowed)
{
    const char *theirs = domain_of(allowed);
    size_t label = strcspn(theirs, ".") + 1;

    if (strcmp(domain, theirs) == 0)
        return strcmp(host, allowed) != 0 && is_within(host, allowed, 1);
    return strncmp(domain, theirs, label) == 0 || contains_domain(host, theirs) ||
           is_within(domain, theirs, strlen(theirs) < DISTINCTIVE_LENGTH ? 1 : 2);
}

const char *host_facts_resembled_rule(const struct hostname *host, const json_t *rules)
{
    const char *domain = domain_of(host->text);

    for (size_t i = 0; i < json_array_size(rules); i++) {
        const char *rule = json_string_value(json_array_get(rules, i));
        struct slice text = slice_of(rule ? rule : "");
        struct hostname allowed;

        if (hostname_parse(slice_after(text, slice_starts_with(text, "*.") ? 2 : 0), &allowed) ==
                HOSTNAME_VALID &&
            resembles(host->text, domain, allowed.text))
            return rule;
    }
    return NULL;
}

void host_facts_release(void)
{
    psl_free(suffixes);
    suffixes = NULL;
}
