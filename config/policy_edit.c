#include "config/policy_edit.h"

#include "config/digest.h"

#include <stdio.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LIST_KEY "allow_domains"

struct edit {
    struct slice bytes;
    const char *name;
    const char *line_end;
    struct policy_insertion *insertion;
};

#define INSERT(edit, at, ...) \
    ((edit)->insertion->offset = (at), \
     snprintf((edit)->insertion->text, sizeof(edit)->insertion->text, __VA_ARGS__))

static size_t end_of_line(struct slice bytes, size_t offset)
{
    return offset + slice_span_until(slice_after(bytes, offset), "\r\n");
}

/* Columns count characters, not bytes. */
static size_t offset_of(struct slice bytes, struct place place)
{
    size_t offset = slice_starts_with(bytes, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

    for (uint32_t line = 1; line < place.line; line++) {
        offset = end_of_line(bytes, offset);
        offset += slice_starts_with(slice_after(bytes, offset), "\r\n") ? 2 : 1;
    }
    for (uint32_t column = 1; column < place.column; column++) {
        do
            offset++;
        while (offset < bytes.length && ((uint8_t)bytes.data[offset] & 0xc0) == 0x80);
    }
    return offset < bytes.length ? offset : bytes.length;
}

static struct slice text_from(const struct edit *edit, const struct node *node)
{
    return slice_after(edit->bytes, offset_of(edit->bytes, node->place));
}

static size_t end_of_its_line(const struct edit *edit, const struct node *node)
{
    return end_of_line(edit->bytes, offset_of(edit->bytes, node->place));
}

static const struct node *find_key(const struct node *mapping, const char *name)
{
    for (const struct node *key = mapping && mapping->kind == NODE_MAPPING ? mapping->first : NULL; key;
         key = key->next->next) {
        if (slice_equals(key->text, name))
            return key;
    }
    return NULL;
}

static void extend_list(const struct edit *edit, const struct node *list)
{
    const struct node *last = list->first;

    while (last && last->next)
        last = last->next;
    if (!last) {
        INSERT(edit, offset_of(edit->bytes, list->place) + 1, "\"%s\"", edit->name);
        return;
    }

    struct slice item = text_from(edit, last);
    char quote[2] = "";
    if (slice_span(item, "\"'") > 0)
        quote[0] = item.data[0];
    if (slice_starts_with(text_from(edit, list), "[")) {
        size_t length = quote[0] ? slice_span_until(slice_after(item, 1), quote) + 2
                                 : slice_span_until(item, ",] \t\r\n");
        INSERT(edit, offset_of(edit->bytes, last->place) + length, ", %s%s%s", quote, edit->name, quote);
        return;
    }
    struct slice line = slice_after(edit->bytes, offset_of(edit->bytes, (struct place){last->place.line, 1}));
    INSERT(edit, end_of_its_line(edit, last), "%s%*s- %s", edit->line_end, (int)slice_span(line, " "), "",
           edit->name);
}

static void add_list(const struct edit *edit, const struct node *network)
{
    const struct node *block = network->next;
    int indent = (int)(block->first ? block->first->place.column - 1 : network->place.column + 1);

    if (block->kind == NODE_MAPPING && slice_starts_with(text_from(edit, block), "{"))
        INSERT(edit, offset_of(edit->bytes, block->place) + 1, "\"" LIST_KEY "\": [\"%s\"]%s", edit->name,
               block->first ? ", " : "");
    else
        INSERT(edit, end_of_its_line(edit, network), "%s%*s" LIST_KEY ":%s%*s  - %s", edit->line_end, indent,
               "", edit->line_end, indent, "", edit->name);
}

/* What another key refers to may be another program's too. */
static bool is_shared(const struct edit *edit, const struct node *key)
{
    return key && (key->next->is_referred_to || slice_starts_with(text_from(edit, key->next), "*"));
}

static bool plan(const struct edit *edit, const struct node *root, struct error *error)
{
    const struct node *sandbox = find_key(root, "network") ? NULL : find_key(root, "sandbox");
    const struct node *network = find_key(sandbox ? sandbox->next : root, "network");
    const struct node *list = network ? find_key(network->next, LIST_KEY) : NULL;

    if (!network)
        return error_add(error, "it has no network block of its own");
    if (is_shared(edit, sandbox) || is_shared(edit, network) || is_shared(edit, list))
        return error_add(error, "its list is shared through a YAML anchor");
    if (!list)
        add_list(edit, network);
    else if (list->next->kind == NODE_SEQUENCE)
        extend_list(edit, list->next);
    else
        INSERT(edit, end_of_its_line(edit, list), "%s%*s- %s", edit->line_end, (int)list->place.column + 1,
               "", edit->name);
    return true;
}

static bool read_back(struct slice bytes, config_variable_lookup *lookup, struct policy *policy)
{
    struct problems problems = {0};

    keys_init_policy(policy);
    return policy_file_parse(bytes, &(struct config){&problems, lookup}, &(struct configuration){policy});
}

static bool gives(const struct edit *edit, config_variable_lookup *lookup, const struct policy *wanted)
{
    struct slice parts[] = {slice_first(edit->bytes, edit->insertion->offset),
                            slice_of(edit->insertion->text),
                            slice_after(edit->bytes, edit->insertion->offset)};
    size_t length = edit->bytes.length + parts[1].length;
    char *joined = malloc(length);
    struct digest digests[2];
    struct policy result;

    if (!joined)
        return false;
    char *end = joined;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        end = mempcpy(end, parts[i].data, parts[i].length);
    bool is_same = read_back((struct slice){joined, length}, lookup, &result) &&
                   digest_policy(&result, &digests[0]) && digest_policy(wanted, &digests[1]) &&
                   strcmp(digests[0].text, digests[1].text) == 0;
    keys_free_policy(&result);
    free(joined);
    return is_same;
}

static bool insert(const struct edit *edit, config_variable_lookup *lookup, const struct policy *wanted,
                   struct error *error)
{
    struct problems problems = {0};
    struct document document;

    if (slice_has(edit->bytes, '\0'))
        return error_add(error, "it is in UTF-16, and only UTF-8 can be edited");
    document_parse(edit->bytes, &document, &problems);
    bool is_planned = plan(edit, document.root, error);

    document_free(&document);
    if (is_planned && !gives(edit, lookup, wanted))
        return error_add(error, "its " LIST_KEY " is full, merged from elsewhere, or not a plain list");
    return is_planned;
}

static const char *line_end_of(struct slice bytes)
{
    struct slice first_end = slice_after(bytes, end_of_line(bytes, 0));

    if (slice_starts_with(first_end, "\r\n"))
        return "\r\n";
    return slice_starts_with(first_end, "\r") ? "\r" : "\n";
}

static bool add_name(const struct edit *edit, config_variable_lookup *lookup, struct policy *policy,
                     const struct hostname *name, struct error *error)
{
    if (!read_back(edit->bytes, lookup, policy))
        return error_add(error, "it has mistakes, which `postern check` lists");
    if (policy->mode != POLICY_ALLOWLIST)
        return error_add(error, "its mode is not allowlist, so no rule applies");
    if (ruleset_match(&policy->deny, name))
        return error_add(error, "its deny_domains covers the name, and would win");
    if (ruleset_match(&policy->allow, name))
        return true;
    if (!ruleset_add(&policy->allow, &(struct rule){.name = *name}, 0))
        return error_add(error, "out of memory");
    return insert(edit, lookup, policy, error);
}

bool policy_edit_allow(struct slice bytes, config_variable_lookup *lookup, const struct hostname *name,
                       struct policy_insertion *insertion, struct error *error)
{
    const struct edit edit = {
        .bytes = bytes, .name = name->text, .line_end = line_end_of(bytes), .insertion = insertion};
    struct policy policy;

    *insertion = (struct policy_insertion){0};
    bool is_added = add_name(&edit, lookup, &policy, name, error);

    keys_free_policy(&policy);
    return is_added;
}
