#include "git/sync/refs.h"

#include "base/arena.h"
#include "base/json.h"

struct updates {
    struct git_ref_update *items;
    size_t count;
};

static void add(struct updates *updates, const char *name, const char *old, const char *fresh)
{
    updates->items = arena_grow(updates->items, updates->count, sizeof *updates->items);
    updates->items[updates->count++] = (struct git_ref_update){name, old, fresh};
}

static bool open_reftable(const struct git_pair *pair)
{
    return git_reftable_open(&pair->pass->reftable, pair->host, pair->repository->host, pair->id_size);
}

static json_t *read_host(const struct git_pair *pair)
{
    if (!pair->has_reftable)
        return git_refs_read(pair->host);
    return open_reftable(pair) ? git_reftable_read(&pair->pass->reftable) : NULL;
}

static void update_host(const struct git_pair *pair, struct updates updates)
{
    if (!pair->has_reftable)
        git_refs_update(pair->host, updates.items, updates.count);
    else if (updates.count > 0 && open_reftable(pair))
        git_reftable_update(&pair->pass->reftable, updates.items, updates.count);
}

/* Gives the sandbox's value a ref of its own. A fetch brings back what a tracking branch had. */
static bool save(const struct git_pair *pair, const char *name, const char *id, const char *why)
{
    const char *saved = arena_format("refs/postern/%.12s", id);
    struct git_ref_update updates[] = {{saved, "", id}, {saved, id, id}};

    if (!git_refs_is_id(slice_of(id)) || slice_starts_with(slice_of(name), "refs/remotes/"))
        return true;
    if (!git_pair_export_objects(pair))
        return false;
    update_host(pair->repository, (struct updates){&updates[0], 1});
    if (!updates[0].is_done)
        update_host(pair->repository, (struct updates){&updates[1], 1});
    if (!updates[0].is_done && !updates[1].is_done) {
        pair->pass->should_repeat = pair->pass->is_incomplete = true;
        return false;
    }
    git_pass_note(pair->pass, "%s %s. The sandbox's is saved as %s", git_pair_name(pair, name), why, saved);
    return true;
}

/* A replacement would change what the host's git shows for other commits. */
static bool may_export(const struct git_pair *pair, const char *name, const char *value)
{
    if (strcmp(name, "HEAD") == 0)
        return pair->has_work_tree && value[0];
    return !slice_starts_with(slice_of(name), "refs/replace/") &&
           (pair->has_work_tree || pair->repository == pair);
}

static void plan_ref(const struct git_pair *pair, const char *section, const char *name, const char *host,
                     const char *inside, struct updates both[2])
{
    struct git_baseline *baseline = &pair->pass->baseline;
    enum git_change change = git_baseline_compare(baseline, section, name, host, inside);

    if (change == GIT_CHANGED_NOWHERE || strcmp(host, GIT_REF_UNUSABLE) == 0 ||
        strcmp(inside, GIT_REF_UNUSABLE) == 0 || (pair->has_reftable && strcmp(name, "refs/stash") == 0))
        return;
    /* A new value wins over a removal. */
    if (strcmp(host, inside) == 0)
        git_baseline_note(baseline, section, name, host, inside);
    else if (may_export(pair, name, inside) &&
             (change == GIT_CHANGED_INSIDE || (change == GIT_CHANGED_ON_BOTH && !host[0])))
        add(&both[0], name, host, inside);
    else if (change == GIT_CHANGED_ON_HOST ||
             save(pair, name, inside,
                  change == GIT_CHANGED_INSIDE ? "is not the sandbox's to change"
                                               : "was changed on the host at the same time"))
        add(&both[1], name, inside, host);
}

static bool has_value(json_t *refs, const char *wanted)
{
    const char *name;
    json_t *value;

    json_object_foreach (refs, name, value) {
        if (strcmp(json_string_value(value), wanted) == 0)
            return true;
    }
    return false;
}

static void export(const struct git_pair *pair, const char *section, struct updates updates, json_t *inside)
{
    struct git_pass *pass = pair->pass;
    bool has_removals = false;

    for (size_t i = 0; i < updates.count; i++)
        has_removals |= !updates.items[i].fresh[0];
    if (updates.count == 0 || (has_removals && !git_pair_means_removals(pair)) ||
        !git_pair_export_objects(pair))
        return;
    update_host(pair, updates);
    for (const struct git_ref_update *update = updates.items; update < updates.items + updates.count;
         update++) {
        bool is_branch_or_tag = slice_starts_with(slice_of(update->name), "refs/heads/") ||
                                slice_starts_with(slice_of(update->name), "refs/tags/");

        if (update->is_done)
            git_baseline_note(&pass->baseline, section, update->name, update->fresh, update->fresh);
        else if (pass->gives_up)
            save(pair, update->name, update->fresh, "is locked on the host");
        else
            pass->should_repeat = true;
        if (update->is_done && !update->fresh[0] && is_branch_or_tag &&
            json_object_size(pass->notes) <= GIT_PASS_NOTES_MAX && !has_value(inside, update->old))
            git_pass_note(pass, "the sandbox deleted %s, which was at %.12s",
                          git_pair_name(pair, update->name), update->old);
    }
}

static void import(const struct git_pair *pair, const char *section, struct updates updates, bool is_first)
{
    if (updates.count == 0 || pair->pass->is_last || !git_pair_import_objects(pair))
        return;
    if (is_first && pair->repository == pair)
        git_refs_pack(pair->inside, updates.items, updates.count);
    git_refs_update(pair->inside, updates.items, updates.count);
    for (const struct git_ref_update *update = updates.items; update < updates.items + updates.count;
         update++) {
        if (update->is_done)
            git_baseline_note(&pair->pass->baseline, section, update->name, update->fresh, update->fresh);
        pair->pass->should_repeat |= !update->is_done;
    }
}

/* Each line is "OLD NEW WHO WHEN", a tab, and a subject. The baseline notes those that have crossed. */
static void export_stash(const struct git_pair *pair)
{
    const char *section = git_pair_section(pair, "stash");

    for (struct slice rest = git_folder_read(pair->inside, "logs/refs/stash").content; rest.length > 0;) {
        struct slice line = slice_cut(&rest, '\n');

        slice_cut(&line, ' ');
        const char *id = arena_copy(slice_cut(&line, ' '));
        if (!git_refs_is_id(slice_of(id)) ||
            git_baseline_compare(&pair->pass->baseline, section, id, id, id) == GIT_CHANGED_NOWHERE)
            continue;
        if (git_pair_export_objects(pair) && open_reftable(pair) &&
            git_reftable_push_stash(&pair->pass->reftable, id,
                                    arena_printable(arena_copy(slice_tail(line, '\t')))))
            git_baseline_note(&pair->pass->baseline, section, id, id, id);
        else
            pair->pass->should_repeat = pair->pass->is_incomplete = true;
    }
}

void git_sync_refs(const struct git_pair *pair)
{
    const char *section = git_pair_section(pair, "refs");
    json_t *host = read_host(pair);
    json_t *inside = git_refs_read(pair->inside);
    struct string_list names = git_baseline_keys(&pair->pass->baseline, section, host, inside);
    struct updates both[2] = {0}; /* for the host, and for the copy */

    if (host && inside) {
        for (size_t i = 0; i < names.count; i++)
            plan_ref(pair, section, names.items[i], json_text(host, names.items[i]),
                     json_text(inside, names.items[i]), both);
        export(pair, section, both[0], inside);
        import(pair, section, both[1], json_object_size(inside) == 0);
    } else {
        pair->pass->should_repeat = pair->pass->is_incomplete = true;
    }
    if (pair->has_reftable && pair->pass->is_last && pair->repository == pair)
        export_stash(pair);
    json_decref(host);
    json_decref(inside);
}

void git_sync_save_head(const struct git_pair *worktree)
{
    save(worktree, "HEAD", arena_copy(slice_trim(git_folder_read(worktree->inside, "HEAD").content)),
         "is of a worktree that has ended with the sandbox");
}
