#include "git/reftable.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "system/child.h"
#include "system/path.h"

#define GIT(reftable, ...) run(reftable, (const char *const[]){__VA_ARGS__, NULL})
#define REASON "postern: from a sandbox"

static struct child_result run(const struct git_reftable *reftable, const char *const *arguments)
{
    const char *environment[] = {arena_format("GIT_DIR=%s", reftable->view), "GIT_CONFIG_NOSYSTEM=1", NULL};
    struct string_list argv = {0};

    STRING_LIST_ADD(&argv, reftable->program);
    string_list_add_all(&argv, arguments);
    return child_run(argv, environment);
}

static bool link_to(struct git_folder view, struct git_folder folder, const char *name)
{
    const char *path = git_folder_path(folder, name);

    return git_folder_list(folder, name, NULL, NULL) &&
           git_folder_replace(view, name, NULL, (struct git_file){GIT_FILE_LINK, slice_of(path)});
}

bool git_reftable_open(const struct git_reftable *reftable, struct git_folder tables,
                       struct git_folder common, size_t id_size)
{
    const char *config = arena_format("[core]\nrepositoryformatversion = 1\nlogallrefupdates = "
                                      "true\n[extensions]\nrefstorage = reftable\nobjectformat = %s\n",
                                      id_size == 20 ? "sha1" : "sha256");
    struct git_folder view = {reftable->view, ""};

    common.inotify = 0;
    return reftable->program && path_make_folder(reftable->view) && git_folder_make(view, "refs") &&
           git_folder_replace(view, "config", NULL, git_file_of(config)) &&
           git_folder_replace(view, "HEAD", NULL, git_file_of("ref: refs/heads/.invalid\n")) &&
           link_to(view, tables, "reftable") && link_to(view, common, "objects");
}

json_t *git_reftable_read(const struct git_reftable *reftable)
{
    struct child_result all =
        GIT(reftable, "for-each-ref",
            "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)");
    struct child_result branch = GIT(reftable, "symbolic-ref", "--quiet", "--no-recurse", "HEAD");
    struct child_result head = branch.status == 0 ? branch : GIT(reftable, "rev-parse", "--verify", "HEAD");

    if (all.status != 0 || head.status != 0)
        return NULL;

    json_t *refs = json_object();
    json_object_set_new(
        refs, "HEAD",
        json_string_nocheck(arena_format("%s%s", branch.status == 0 ? "ref: " : "", head.output)));
    for (struct slice rest = slice_of(all.output); rest.length > 0;) {
        struct slice value = slice_cut(&rest, '\n');
        struct slice name = slice_cut(&value, ' ');

        if (git_refs_is_name(name) && !slice_equals(name, "refs/stash"))
            json_object_set_new_nocheck(refs, arena_copy(name),
                                        json_stringn_nocheck(value.data, value.length));
    }
    return refs;
}

static bool update(const struct git_reftable *reftable, const struct git_ref_update *change)
{
    const char *old = slice_starts_with(slice_of(change->old), "ref: ") ? NULL : change->old;

    if (slice_starts_with(slice_of(change->fresh), "ref: "))
        return GIT(reftable, "symbolic-ref", "-m", REASON, change->name, change->fresh + strlen("ref: "))
                   .status == 0;
    if (!change->fresh[0])
        return GIT(reftable, "update-ref", "--no-deref", "-d", change->name, old).status == 0;
    return GIT(reftable, "update-ref", "--no-deref", "-m", REASON, change->name, change->fresh, old).status ==
           0;
}

void git_reftable_update(const struct git_reftable *reftable, struct git_ref_update *updates, size_t count)
{
    for (size_t i = 0; i < count; i++)
        updates[i].is_done = !updates[i].fresh[0] && update(reftable, &updates[i]);
    for (size_t i = 0; i < count; i++) {
        if (updates[i].fresh[0])
            updates[i].is_done = update(reftable, &updates[i]);
    }
}

bool git_reftable_push_stash(const struct git_reftable *reftable, const char *id, const char *subject)
{
    return GIT(reftable, "update-ref", "--create-reflog", "-m", subject[0] ? subject : REASON, "refs/stash",
               id)
               .status == 0;
}
