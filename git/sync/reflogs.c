#include "git/sync/reflogs.h"

#include "base/arena.h"
#include "base/json.h"

struct slice git_reflogs_join(struct slice host, struct slice inside)
{
    struct string_list parts = {0};

    if (slice_same(slice_first(inside, host.length), host))
        return inside;
    json_t *known = json_object();
    STRING_LIST_ADD(&parts, arena_copy(host));
    for (struct slice rest = host; rest.length > 0;)
        json_object_set_new_nocheck(known, arena_copy(slice_cut(&rest, '\n')), json_true());
    for (struct slice rest = inside; rest.length > 0;) {
        const char *line = arena_copy(slice_cut(&rest, '\n'));

        if (!json_object_get(known, line))
            STRING_LIST_ADD(&parts, line, "\n");
    }
    json_decref(known);
    return slice_of(string_list_join(parts, ""));
}

/* The ids of the stashes in `log` that `other` lacks. Each line is "OLD NEW ...". */
static struct string_list stashes_only_in(struct slice log, struct slice other)
{
    struct string_list ids = {0};

    while (log.length > 0) {
        struct slice line = slice_cut(&log, '\n');

        slice_cut(&line, ' ');
        const char *id = arena_copy(slice_cut(&line, ' '));
        if (!slice_contains(other, arena_format(" %s ", id)))
            STRING_LIST_ADD(&ids, id);
    }
    return ids;
}

void git_reflogs_note_stashes(const struct git_pair *pair, struct slice host, struct slice inside)
{
    struct string_list ids = stashes_only_in(host, inside);

    for (size_t i = 0; i < ids.count; i++)
        git_baseline_note(&pair->pass->baseline, git_pair_section(pair, "own stashes"), ids.items[i], "yes",
                          "yes");
}

void git_reflogs_tell_of_dropped(const struct git_pair *pair, struct slice host, struct slice inside)
{
    struct string_list ids = stashes_only_in(host, inside);

    for (size_t i = 0; i < ids.count; i++) {
        if (git_baseline_compare(&pair->pass->baseline, git_pair_section(pair, "own stashes"), ids.items[i],
                                 "yes", "yes") == GIT_CHANGED_NOWHERE)
            git_pass_note(
                pair->pass,
                "the sandbox popped or dropped a stash of yours. To have it back: git stash store %.12s",
                ids.items[i]);
    }
}
