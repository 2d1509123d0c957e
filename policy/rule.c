#include "policy/rule.h"

#include "policy/target.h"

/* The host in a URL, a "host:port" or a "host/path". */
static struct slice host_within(struct slice text)
{
    struct url url;
    struct slice authority = target_split_url(text, &url) ? url.authority : slice_cut(&text, '/');

    authority = slice_tail(authority, '@');
    if (slice_starts_with(authority, "["))
        return slice_first(authority, slice_span_until(authority, "]") + 1);
    return slice_cut(&authority, ':');
}

static bool is_address(struct slice text)
{
    struct hostname unused;
    struct slice without_prefix_length = slice_first(text, slice_span_until(text, "/"));

    return hostname_parse(without_prefix_length, &unused) == HOSTNAME_IP_LITERAL ||
           hostname_parse(host_within(text), &unused) == HOSTNAME_IP_LITERAL;
}

static bool is_on_one_label(struct slice host)
{
    size_t front = slice_span(host, "*.");

    return front > 0 && front < host.length && host.data[front - 1] == '.' &&
           !slice_has(slice_after(host, front), '.');
}

/* Guesses what was meant by text that is not a name. */
static void explain(struct slice text, enum hostname_status status, struct problems *problems,
                    struct place place)
{
    struct slice host = host_within(text);
    struct slice name = slice_starts_with(text, "*.") ? slice_after(text, 2) : text;

    if (problems_add_no_break_space(text, problems, place))
        return;
    if (slice_starts_with(text, "\u201c") || slice_starts_with(text, "\u2018"))
        problems_add(problems, place, "%.*s has curly quotes: type straight ones", EXCERPT(text));
    else if (status == HOSTNAME_IP_LITERAL || is_address(text))
        problems_add(problems, place, "\"%.*s\" is an address, and rules are names: write the host's name",
                     EXCERPT(text));
    else if (slice_span(host, "*.") == host.length && slice_has(host, '*'))
        problems_add(problems, place, "a lone \"*\" would match every name: list the names that are needed");
    else if (slice_span_until(text, " \t\n,;") < text.length)
        problems_add(problems, place, "\"%.*s\" is more than one word: give each name an entry of its own",
                     EXCERPT(text));
    else if (is_on_one_label(host))
        problems_add(problems, place, "\"%.*s\" would match a whole top-level domain: name a domain",
                     EXCERPT(text));
    else if (slice_has(text, '/') && host.length > 0)
        problems_add(problems, place, "a rule is a name, not a URL: write \"%.*s\"", EXCERPT(host));
    else if (slice_has(text, ':') && host.length > 0)
        problems_add(problems, place, "a rule has no port (443 and 80 are open): write \"%.*s\"",
                     EXCERPT(host));
    else if (slice_has(name, '*'))
        problems_add(problems, place,
                     "\"%.*s\": a wildcard is a whole first label: write it like \"*.example.com\"",
                     EXCERPT(text));
    else if (text.length > 1 && slice_starts_with(text, "."))
        problems_add(problems, place,
                     "a rule cannot start with a dot: write \"*%.*s\" for the names below, and \"%.*s\" for "
                     "the name itself",
                     EXCERPT(text), EXCERPT(slice_after(text, 1)));
    else
        problems_add(problems, place, "\"%.*s\": %s: write a name like \"example.com\"", EXCERPT(text),
                     hostname_explain(status));
}

bool rule_parse(struct slice text, struct rule *rule, struct problems *problems, struct place place)
{
    text = slice_trim(text);
    rule->is_wildcard = slice_starts_with(text, "*.");

    enum hostname_status status =
        hostname_parse_unicode(rule->is_wildcard ? slice_after(text, 2) : text, &rule->name);
    if (status != HOSTNAME_VALID) {
        explain(text, status, problems, place);
        return false;
    }
    if (rule->is_wildcard && !slice_has(hostname_slice(&rule->name), '.')) {
        problems_add(problems, place,
                     "\"*.%s\" would match a whole top-level domain: name a domain, like \"*.example.%s\"",
                     rule->name.text, rule->name.text);
        return false;
    }
    return true;
}
