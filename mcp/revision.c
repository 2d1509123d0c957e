#include "mcp/revision.h"

#include "base/slice.h"

static const struct revision revisions[] = {
    {"2026-07-28", .is_stateless = true},  {"2025-11-25"}, {"2025-06-18"},
    {"2025-03-26", .takes_batches = true}, {"2024-11-05"},
};

const struct revision *revision_find(const json_t *name)
{
    struct slice text = {json_string_value(name), json_string_length(name)};

    for (size_t i = 0; text.data && i < COUNT_OF(revisions); i++) {
        if (slice_equals(text, revisions[i].name))
            return &revisions[i];
    }
    return NULL;
}

const struct revision *revision_negotiate(const json_t *wanted)
{
    const struct revision *revision = revision_find(wanted);

    if (revision && !revision->is_stateless)
        return revision;
    for (revision = revisions; revision->is_stateless;)
        revision++;
    return revision;
}

json_t *revision_names(void)
{
    json_t *names = json_array();

    for (size_t i = 0; i < COUNT_OF(revisions); i++)
        json_array_append_new(names, json_string(revisions[i].name));
    return names;
}
