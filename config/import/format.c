#include "config/import/format.h"

#include "config/document.h"
#include "config/import/text_lines.h"
#include "policy/hostname.h"
#include "policy/target.h"

static const struct node *member(const struct node *mapping, const char *name)
{
    if (!mapping || mapping->kind != NODE_MAPPING)
        return NULL;
    for (const struct node *key = mapping->first; key && key->next; key = key->next->next) {
        if (slice_equals(key->text, name))
            return key->next;
    }
    return NULL;
}

static enum import_format format_of_tree(const struct node *root)
{
    const struct node *network = member(root, "network");
    const struct node *services = member(root, "services");
    const struct node *version = member(root, "version");

    /* One key in another tool's spelling, among keys of ours, is a slip in a policy. */
    if (member(network, "allow_domains") || member(network, "deny_domains"))
        return IMPORT_UNKNOWN;
    if (member(network, "allowedDomains") || member(network, "deniedDomains") ||
        member(network, "allowLocalBinding"))
        return IMPORT_SANDBOX_RUNTIME;
    if (!network && version && slice_equals(version->text, "v1") && (services || member(root, "default")))
        return IMPORT_SMOKESCREEN;
    if (!network && services && member(services->first, "action"))
        return IMPORT_SMOKESCREEN;
    return IMPORT_UNKNOWN;
}

static bool looks_like_a_name(struct slice word)
{
    struct hostname name;
    struct url url;

    word = target_split_url(word, &url) ? url.authority : slice_after(word, slice_span(word, "!*."));
    word = slice_first(word, slice_span_until(word, ":/"));
    return slice_has(word, '.') && hostname_parse_unicode(word, &name) == HOSTNAME_VALID;
}

static enum import_format format_of_lines(struct slice bytes)
{
    struct text_lines lines = text_lines_of(bytes);
    bool has_name = false;
    bool has_leading_dot = false;
    bool has_key = false;

    for (struct slice line; text_lines_next(&lines, &line);) {
        struct slice rest = line;
        struct slice first = text_lines_word(&rest);
        struct slice entry = text_lines_entry(&line);

        if ((slice_equals(first, "acl") || slice_equals(first, "http_access")) && rest.length > 0)
            return IMPORT_SQUID_RULES;
        has_key |= slice_has(first, ':') && slice_tail(first, ':').length == 0;
        has_name = has_name || looks_like_a_name(entry);
        has_leading_dot = has_leading_dot || (slice_starts_with(entry, ".") && looks_like_a_name(entry));
    }
    /* Under a key, names could as well be the denied ones. */
    if (!has_name || has_key)
        return IMPORT_UNKNOWN;
    return has_leading_dot ? IMPORT_SQUID_LIST : IMPORT_NAME_LIST;
}

enum import_format format_of(struct slice bytes)
{
    struct problems problems = {0};
    struct document document;

    if (bytes.length > DOCUMENT_SIZE_MAX)
        return IMPORT_UNKNOWN;
    document_parse(bytes, &document, &problems);
    bool is_tree = document.root && document.root->kind == NODE_MAPPING;
    enum import_format format = format_of_tree(document.root);

    document_free(&document);
    return is_tree || slice_has(bytes, '\0') ? format : format_of_lines(bytes);
}

const char *format_name(enum import_format format)
{
    static const char *const names[] = {
        [IMPORT_UNKNOWN] = "an unknown kind of file",
        [IMPORT_NAME_LIST] = "a list of names",
        [IMPORT_SQUID_LIST] = "a Squid dstdomain list",
        [IMPORT_SQUID_RULES] = "a Squid configuration",
        [IMPORT_SANDBOX_RUNTIME] = "a settings file of sandbox-runtime",
        [IMPORT_SMOKESCREEN] = "an ACL of Smokescreen",
    };

    return names[format];
}
