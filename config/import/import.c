#include "config/import/import.h"

#include "config/import/draft_text.h"
#include "config/import/format.h"
#include "config/import/name_list.h"
#include "config/import/sandbox_runtime.h"
#include "config/import/smokescreen.h"
#include "config/import/squid.h"
#include "config/keys.h"

static void read_tree(struct slice bytes, enum import_format format, struct draft *draft)
{
    struct document document;

    document_parse(bytes, &document, &draft->mistakes);
    if (draft->mistakes.count == 0 && format == IMPORT_SMOKESCREEN)
        smokescreen_read(document.root, draft);
    else if (draft->mistakes.count == 0)
        sandbox_runtime_read(document.root, draft);
    document_free(&document);
}

static bool mentions(struct slice bytes, const char *word)
{
    return memmem(bytes.data, bytes.length, word, strlen(word)) != NULL;
}

static const char *why_unknown(struct slice bytes)
{
    if (bytes.length > DOCUMENT_SIZE_MAX)
        return "larger than 8 MiB: split the list";
    if (slice_trim(slice_without_bom(bytes)).length == 0)
        return "the file is empty";
    if (slice_has(bytes, '\0'))
        return "it has NUL bytes, as UTF-16 does: save the file as UTF-8";
    return "this is not a list of names (one on each line, with no heading that ends in a colon), Squid's "
           "acl lines, sandbox-runtime's settings or Smokescreen's ACL";
}

/* A syntax error can hide the keys that tell a file's kind. */
static void explain_unknown(struct slice bytes, struct problems *mistakes)
{
    struct document document;

    if (mentions(bytes, "allowedDomains") || mentions(bytes, "allowed_domains")) {
        document_parse(bytes, &document, mistakes);
        document_free(&document);
    }
    if (mistakes->count == 0)
        problems_add(mistakes, (struct place){0}, "%s", why_unknown(bytes));
}

static void read_source(struct slice bytes, enum import_format format, struct draft *draft)
{
    if (format == IMPORT_UNKNOWN)
        explain_unknown(bytes, &draft->mistakes);
    else if (draft->role && format != IMPORT_SQUID_RULES && format != IMPORT_SMOKESCREEN)
        problems_add(&draft->mistakes, (struct place){0}, "%s has no roles: leave out --role",
                     format_name(format));
    else if (format == IMPORT_SQUID_RULES)
        squid_read(bytes, draft);
    else if (format == IMPORT_NAME_LIST || format == IMPORT_SQUID_LIST)
        name_list_read(bytes, format == IMPORT_SQUID_LIST, draft);
    else
        read_tree(bytes, format, draft);
    draft_finish(draft);
}

char *import_convert(struct slice bytes, const char *path, const char *role, struct error *error)
{
    struct draft *draft = arena_alloc(sizeof *draft);
    enum import_format format = format_of(bytes);
    char *text = NULL;

    draft->role = role;
    keys_init_policy(&draft->policy);
    read_source(bytes, format, draft);
    if (draft->mistakes.count == 0) {
        text = draft_text(draft, format_name(format));
        if (!text || strlen(text) > DOCUMENT_SIZE_MAX)
            problems_add(&draft->mistakes, (struct place){0},
                         text ? "the policy would be larger than 8 MiB: split the list" : "out of memory");
    }
    draft_free(draft);
    if (problems_report(&draft->mistakes, path, error)) {
        problems_tell(&draft->notes, path);
        return text;
    }
    free(text);
    return NULL;
}
