#include "program/key_flags.h"

static const char *const headings[] = {
    [GROUP_POLICY] = "Network:\n", [GROUP_FILES] = "Programs and files:\n", [GROUP_LIMITS] = "Limits:\n",
    [GROUP_LOG] = "Log:\n",        [GROUP_ONE_COMMAND] = "The sandbox:\n",
};

static const char *help_line(const struct key *key)
{
    const char *usage = key->flag_sets ? key->flag : arena_format("%s %s", key->flag, key->flag_argument);

    return arena_format("  --%-19s  %s%s\n", usage, key->flag_help ? key->flag_help : key->help,
                        key->type->is_list ? "; may be repeated" : "");
}

/* A command with few groups needs no headings. */
static const char *help_for(enum key_group last)
{
    bool has_headings = last >= GROUP_FILES;
    struct string_list lines = {0};

    for (enum key_group group = GROUP_POLICY; group <= last; group++) {
        if (has_headings && headings[group])
            STRING_LIST_ADD(&lines, headings[group]);
        if (group == GROUP_POLICY)
            STRING_LIST_ADD(
                &lines,
                "  --config FILE          a policy file (default: $POSTERN_CONFIG); may be repeated\n");
        for (const struct key *key = keys; key < keys + key_count; key++) {
            if (key->flag && key->group == group)
                STRING_LIST_ADD(&lines, help_line(key));
        }
    }
    if (has_headings)
        STRING_LIST_ADD(&lines, "Other:\n");
    return string_list_join(lines, "");
}

struct key_flags key_flags_add(const struct flag *own, const char *help, enum key_group last,
                               struct policy_source *source)
{
    struct slice after = slice_of(help);
    struct slice before = slice_cut(&after, KEY_FLAGS_HELP[0]);
    size_t count = 0;

    while (own[count].name)
        count++;
    struct flag *flags =
        memcpy(arena_alloc((count + key_count + 2) * sizeof *flags), own, count * sizeof *own);

    flags[count++] = (struct flag){"config", .list = &source->files, .is_path = true};
    for (size_t i = 0; i < key_count; i++) {
        if (keys[i].flag && keys[i].group <= last)
            flags[count++] =
                (struct flag){keys[i].flag, .list = &source->arguments[i], .stands_for = keys[i].flag_sets,
                              .is_single = keys[i].flag_is_single};
    }
    return (struct key_flags){flags,
                              arena_format("%.*s%s%s", SLICE_ARGS(before), help_for(last), after.data)};
}
