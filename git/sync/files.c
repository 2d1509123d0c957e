#include "git/sync/files.h"

#include <fnmatch.h>

#include "base/arena.h"
#include "base/sha256.h"
#include "git/index.h"
#include "git/refs.h"
#include "git/sync/reflogs.h"

/* Gives what the host gets for the sandbox's file. False if it gets nothing. */
typedef bool export_filter(const struct git_pair *pair, struct slice *content);

static bool as_it_is(const struct git_pair *pair, struct slice *content)
{
    (void)pair;
    (void)content;
    return true;
}

static bool checked_index(const struct git_pair *pair, struct slice *content)
{
    struct git_index index = git_index_read(*content, pair->id_size, NULL, NULL);

    if (index.is_safe)
        *content = git_index_write(&index, pair->id_size);
    return index.is_safe;
}

/* A ref can have any name, so its log must not be able to pass for another kind of file. */
static bool checked_reflog(const struct git_pair *pair, struct slice *content)
{
    (void)pair;
    for (struct slice rest = *content; rest.length > 0;) {
        struct slice line = slice_cut(&rest, '\n');

        struct slice old = slice_cut(&line, ' ');

        if (!git_refs_is_id(old) || !git_refs_is_id(slice_cut(&line, ' ')))
            return false;
    }
    return true;
}

static bool checked_branch_name(const struct git_pair *pair, struct slice *content)
{
    (void)pair;
    return git_refs_is_name(slice_trim(*content)) || slice_equals(slice_trim(*content), "detached HEAD");
}

/* `git apply` has options that write outside the work tree. */
static bool without_options(const struct git_pair *pair, struct slice *content)
{
    (void)pair;
    *content = slice_of("\n");
    return true;
}

/* Without `exec`, and without any command that a later git may add. */
static bool plain_steps(const struct git_pair *pair, struct slice *content)
{
    static const char commands[] =
        " pick p reword r edit e squash s fixup f drop d break b label l reset t merge m revert noop ";
    struct string_list lines = {0};

    for (struct slice rest = *content; rest.length > 0;) {
        struct slice line = slice_trim(slice_cut(&rest, '\n'));
        struct slice command = slice_first(line, slice_span_until(line, " \t"));

        if (line.length == 0 || line.data[0] == '#')
            continue;
        if (!slice_has(line, '\0') && strstr(commands, arena_format(" %.*s ", SLICE_ARGS(command))))
            STRING_LIST_ADD(&lines, arena_format("%.*s\n", SLICE_ARGS(line)));
        else if (pair->pass->is_last)
            git_pass_note(pair->pass,
                          "a rebase is unfinished, and its \"%.*s\" steps are left out on the host",
                          SLICE_ARGS(slice_first(command, 20)));
    }
    *content = slice_of(string_list_join(lines, ""));
    return true;
}

enum scope {
    OF_REPOSITORY = 1,
    OF_WORK_TREE = 2
};

/*
 * The first row that matches applies. The sandbox gets each of the host's files, and the host gets only those
 * with a filter. So a merge strategy, which names a program, is among those without.
 */
static const struct row {
    enum scope scope;
    const char *patterns;
    export_filter *filter;
} rows[] = {
    {OF_WORK_TREE, "index", checked_index},
    {OF_WORK_TREE, "logs/HEAD", checked_reflog},
    {OF_REPOSITORY, "logs/refs/stash logs/refs/heads/*", checked_reflog},
    {OF_REPOSITORY, "shallow info/exclude", as_it_is},
    {OF_WORK_TREE,
     "ORIG_HEAD FETCH_HEAD MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD AUTO_MERGE MERGE_AUTOSTASH "
     "MERGE_MODE MERGE_MSG SQUASH_MSG info/sparse-checkout sequencer/head sequencer/abort-safety",
     as_it_is},
    {OF_WORK_TREE, "rebase-merge/git-rebase-todo sequencer/todo", plain_steps},
    {OF_WORK_TREE, "rebase-merge/head-name rebase-apply/head-name", checked_branch_name},
    {OF_WORK_TREE, "rebase-apply/apply-opt", without_options},
    {OF_WORK_TREE,
     "rebase-apply/[0-9][0-9][0-9][0-9] rebase-apply/next rebase-apply/last rebase-apply/onto "
     "rebase-apply/orig-head rebase-apply/autostash rebase-apply/rebasing rebase-apply/applying "
     "rebase-apply/abort-safety rebase-apply/author-script rebase-apply/final-commit rebase-apply/info "
     "rebase-apply/keep rebase-apply/messageid rebase-apply/msg rebase-apply/patch rebase-apply/quiet "
     "rebase-apply/scissors rebase-apply/sign rebase-apply/threeway rebase-apply/utf8 "
     "rebase-apply/quoted-cr rebase-apply/original-commit rebase-apply/rewritten",
     as_it_is},
    {OF_WORK_TREE,
     "rebase-merge/onto rebase-merge/orig-head rebase-merge/done rebase-merge/msgnum rebase-merge/end "
     "rebase-merge/interactive rebase-merge/message rebase-merge/message-squash rebase-merge/message-fixup "
     "rebase-merge/current-fixups rebase-merge/author-script rebase-merge/stopped-sha rebase-merge/amend "
     "rebase-merge/rewritten-list rebase-merge/rewritten-pending rebase-merge/autostash "
     "rebase-merge/squash-onto rebase-merge/patch rebase-merge/quiet rebase-merge/verbose "
     "rebase-merge/signoff rebase-merge/drop_redundant_commits rebase-merge/keep_redundant_commits "
     "rebase-merge/no-reschedule-failed-exec",
     as_it_is},
    {OF_WORK_TREE, "rebase-merge/* rebase-apply/* sequencer/* BISECT_* sharedindex.*", NULL},
    {OF_REPOSITORY, "hooks hooks/* info/attributes info/grafts commondir remotes/* branches/*", NULL},
};

static const char *const folders[] = {"logs/refs/heads", "rebase-merge", "rebase-apply", "sequencer",
                                      "hooks",           "remotes",      "branches"};

static bool is_passed_over(const struct git_pair *pair, const char *name)
{
    bool is_log = slice_starts_with(slice_of(name), "logs/");

    return fnmatch("*.lock", name, 0) == 0 || fnmatch("hooks/*.sample", name, 0) == 0 ||
           (is_log && pair->has_reftable) ||
           (is_log && strcmp(name, "logs/HEAD") != 0 && !git_refs_is_name(slice_of(name + strlen("logs/"))));
}

static const struct row *row_for(const struct git_pair *pair, const char *name)
{
    enum scope scopes =
        (pair->repository == pair ? OF_REPOSITORY : 0) | (pair->has_work_tree ? OF_WORK_TREE : 0);

    if (is_passed_over(pair, name))
        return NULL;
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        for (struct slice rest = slice_of(row->scope & scopes ? row->patterns : ""); rest.length > 0;) {
            if (fnmatch(arena_copy(slice_cut(&rest, ' ')), name, 0) == 0)
                return row;
        }
    }
    return NULL;
}

/* Whatever is missed here is still read if the baseline has it, so it never counts as removed. */
static json_t *list_files(struct git_folder folder)
{
    static const char *const flat[] = {"", "info/", "logs/", "logs/refs/"};
    json_t *names = json_object();
    struct string_list below = {0};

    for (size_t i = 0; i < COUNT_OF(flat); i++) {
        struct string_list files = {0};
        bool is_listed = git_folder_list(folder, flat[i], NULL, &files);

        for (size_t j = 0; is_listed && j < files.count; j++)
            json_object_set_new_nocheck(names, arena_format("%s%s", flat[i], files.items[j]), json_true());
    }
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        size_t first = below.count;
        bool is_listed = git_folder_walk(folder, folders[i], &below);

        for (size_t j = first; is_listed && j < below.count; j++)
            json_object_set_new_nocheck(names, below.items[j], json_true());
    }
    return names;
}

static const char *digest_of(const struct git_pair *pair, const struct row *row, struct git_file file)
{
    if (file.kind == GIT_FILE_ABSENT)
        return "";
    if (row->filter == checked_index)
        return arena_string(git_index_read(file.content, pair->id_size, NULL, NULL).staged.text);
    return arena_format("%d%d%s", file.kind, file.is_executable && !row->filter,
                        sha256_of(file.content).text);
}

static bool is_later(struct timespec one, struct timespec other)
{
    return one.tv_sec != other.tv_sec ? one.tv_sec > other.tv_sec : one.tv_nsec > other.tv_nsec;
}

struct job {
    const struct git_pair *pair;
    const char *section;
    bool has_exported_objects; /* since the files were listed */
};

static void tell_of_unexported(const struct git_pair *pair, const char *name)
{
    if (!pair->pass->is_last || fnmatch("*.backup", name, 0) == 0 ||
        fnmatch("rebase-apply/patch-*", name, 0) == 0)
        return;
    if (fnmatch("BISECT_*", name, 0) == 0)
        git_pass_note(pair->pass, "a bisection is unfinished, and cannot go on on the host");
    else
        git_pass_note(pair->pass, "the change to %s applied only in the sandbox", git_pair_name(pair, name));
}

/* Returns whether the host has the file now, which `fresh` then is. */
static bool export(struct job *job, const char *name, const struct row *row, const struct git_file *host,
                   struct git_file *fresh)
{
    const struct git_pair *pair = job->pair;

    fresh->is_executable = false;
    bool ends_an_operation = row->scope == OF_WORK_TREE && fresh->kind == GIT_FILE_ABSENT &&
                             fnmatch("sharedindex.*", name, 0) != 0;

    if ((!row->filter && !ends_an_operation) || fresh->kind == GIT_FILE_LINK || host->kind == GIT_FILE_LINK ||
        (fresh->kind == GIT_FILE_REGULAR && !(row->filter && row->filter(pair, &fresh->content)))) {
        tell_of_unexported(pair, name);
        return false;
    }

    bool is_valuable = row->filter == checked_index || row->filter == checked_reflog;
    if (fresh->kind == GIT_FILE_ABSENT && is_valuable && !git_pair_means_removals(pair))
        return false;
    if (strcmp(name, GIT_STASH_LOG) == 0)
        git_reflogs_tell_of_dropped(pair, host->content, fresh->content);
    else if (row->filter == checked_reflog && fresh->kind == GIT_FILE_REGULAR)
        fresh->content = git_reflogs_join(host->content, fresh->content);
    if (!job->has_exported_objects || row->filter == checked_index)
        job->has_exported_objects = git_pair_export_objects(pair);
    if (job->has_exported_objects && git_folder_replace(pair->host, name, host, *fresh))
        return true;
    pair->pass->should_repeat = true;
    if (pair->pass->gives_up)
        git_pass_note(pair->pass, "%s is locked on the host, so the sandbox's is dropped",
                      git_pair_name(pair, name));
    return false;
}

static void sync_file(struct job *job, const char *name, const struct row *row)
{
    const struct git_pair *pair = job->pair;
    struct git_pass *pass = pair->pass;
    struct git_file host = git_folder_read(pair->host, name);
    struct git_file inside = git_folder_read(pair->inside, name);
    const char *on_host = digest_of(pair, row, host);
    const char *in_copy = digest_of(pair, row, inside);
    enum git_change change = git_baseline_compare(&pass->baseline, job->section, name, on_host, in_copy);

    if (change == GIT_CHANGED_NOWHERE && pass->is_last && row->filter == plain_steps &&
        strcmp(on_host, in_copy) != 0)
        plain_steps(pair, &inside.content); /* for its note */
    if (change == GIT_CHANGED_NOWHERE || host.kind == GIT_FILE_UNUSABLE || inside.kind == GIT_FILE_UNUSABLE)
        return;
    if (strcmp(on_host, in_copy) == 0) {
        git_baseline_note(&pass->baseline, job->section, name, on_host, in_copy);
        return;
    }

    struct git_file fresh = inside;
    if (change == GIT_CHANGED_ON_BOTH && row->filter == checked_reflog) {
        fresh = (struct git_file){GIT_FILE_REGULAR, git_reflogs_join(host.content, inside.content)};
        if (export(job, name, row, &host, &fresh)) /* and the next sync copies it in */
            git_baseline_note(&pass->baseline, job->section, name, on_host, in_copy);
    } else if (change == GIT_CHANGED_INSIDE ||
               (change == GIT_CHANGED_ON_BOTH && row->filter && is_later(inside.modified, host.modified))) {
        if (export(job, name, row, &host, &fresh))
            git_baseline_note(&pass->baseline, job->section, name, digest_of(pair, row, fresh), in_copy);
    } else if (!pass->is_last) {
        if (strcmp(name, GIT_STASH_LOG) == 0)
            git_reflogs_note_stashes(pair, host.content, inside.content);
        if ((row->filter != checked_index || git_pair_import_objects(pair)) &&
            git_folder_replace(pair->inside, name, &inside, host))
            git_baseline_note(&pass->baseline, job->section, name, on_host, on_host);
        else
            pass->should_repeat = true;
    }
}

void git_sync_files(const struct git_pair *pair)
{
    struct job job = {pair, git_pair_section(pair, "files")};
    json_t *host = list_files(pair->host);
    json_t *inside = list_files(pair->inside);
    struct string_list names = git_baseline_keys(&pair->pass->baseline, job.section, host, inside);

    json_decref(host);
    json_decref(inside);
    for (size_t i = 0; i < names.count; i++) {
        struct arena_mark mark = arena_mark();
        const struct row *row = row_for(pair, names.items[i]);

        if (row)
            sync_file(&job, names.items[i], row);
        arena_release(mark);
    }
}
