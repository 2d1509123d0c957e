#include "git/refs.h"

#include "base/arena.h"
#include "base/json.h"

/* So many refs are locked at once. */
#define BATCH 512

bool git_refs_is_name(struct slice name)
{
    if (!slice_starts_with(name, "refs/") || name.length > KIB ||
        slice_span(slice_after(name, name.length - 1), "/.") > 0)
        return false;
    for (size_t i = 0; i < name.length; i++) {
        struct slice rest = slice_after(name, i);
        bool ends_in_lock = slice_starts_with(rest, ".lock/") || slice_equals(rest, ".lock");

        if ((unsigned char)rest.data[0] <= ' ' || strchr("~^:?*[\\\x7f", rest.data[0]) || ends_in_lock ||
            slice_starts_with(rest, "..") || slice_starts_with(rest, "//") || slice_starts_with(rest, "/.") ||
            slice_starts_with(rest, "@{"))
            return false;
    }
    return true;
}

bool git_refs_is_id(struct slice value)
{
    return (value.length == 40 || value.length == 64) &&
           slice_span(value, "0123456789abcdef") == value.length;
}

static const char *read_loose(struct git_folder folder, const char *name)
{
    struct git_file file = git_folder_read(folder, name);
    struct slice value = slice_trim(file.content);
    bool is_symbolic =
        slice_starts_with(value, "ref: ") && git_refs_is_name(slice_after(value, strlen("ref: ")));

    if (file.kind == GIT_FILE_ABSENT)
        return "";
    return file.kind == GIT_FILE_REGULAR && (is_symbolic || git_refs_is_id(value)) ? arena_copy(value)
                                                                                   : GIT_REF_UNUSABLE;
}

static json_t *parse_packed(struct git_file file)
{
    json_t *refs = file.kind <= GIT_FILE_REGULAR ? json_object() : NULL;

    for (struct slice rest = file.content; refs && rest.length > 0;) {
        struct slice name = slice_cut(&rest, '\n');
        struct slice id = slice_cut(&name, ' ');

        if (git_refs_is_id(id) && git_refs_is_name(name)) {
            json_object_set_new_nocheck(refs, arena_copy(name), json_stringn_nocheck(id.data, id.length));
        } else if (!git_refs_is_id(id) && !slice_starts_with(id, "#") && !slice_starts_with(id, "^")) {
            json_decref(refs);
            refs = NULL;
        }
    }
    return refs;
}

/* Loose ones come first: `git pack-refs` removes them only once they are in the packed file. */
json_t *git_refs_read(struct git_folder folder)
{
    struct arena_mark mark = arena_mark();
    struct string_list names = {0};
    json_t *loose = json_object();
    bool is_whole = git_folder_walk(folder, "refs", &names);

    STRING_LIST_ADD(&names, "HEAD");
    for (size_t i = 0; i < names.count; i++) {
        struct arena_mark inner = arena_mark();
        bool is_ref = i + 1 == names.count || git_refs_is_name(slice_of(names.items[i]));
        const char *value = is_ref ? read_loose(folder, names.items[i]) : "";

        if (value[0])
            json_object_set_new_nocheck(loose, names.items[i], json_string_nocheck(value));
        arena_release(inner);
    }

    json_t *refs = is_whole ? parse_packed(git_folder_read(folder, "packed-refs")) : NULL;
    json_object_update_new(refs, loose);
    arena_release(mark);
    return refs;
}

static struct git_file file_for(const struct git_ref_update *update)
{
    return git_file_of(update->fresh[0] ? arena_format("%s\n", update->fresh) : NULL);
}

/* Without the refs in `removed`, and the lines that peel them. */
static struct git_file packed_without(struct git_file packed, const json_t *removed)
{
    struct string_list lines = {0};
    bool is_kept = true;

    for (struct slice rest = packed.content; rest.length > 0;) {
        struct slice line = slice_cut(&rest, '\n');
        struct slice name = slice_tail(line, ' ');

        if (!slice_starts_with(line, "^"))
            is_kept = !json_object_get(removed, arena_copy(name));
        if (is_kept)
            STRING_LIST_ADD(&lines, arena_copy(line));
    }
    STRING_LIST_ADD(&lines, "");
    return git_file_of(string_list_join(lines, "\n"));
}

/* One ref cannot be a folder of others. The file system sees to that only among loose ones. */
static bool is_below_another(const json_t *packed, const char *name)
{
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
        if (json_object_get(packed, arena_copy((struct slice){name, (size_t)(slash - name)})))
            return true;
    }
    return false;
}

/* Git's own order: lock each ref, check it, rewrite the packed file, and then change the loose ones. */
static void update_batch(struct git_folder folder, struct git_ref_update **batch, size_t count)
{
    json_t *removed = json_object();

    for (size_t i = 0; i < count; i++)
        batch[i]->is_done = git_folder_lock(folder, batch[i]->name, file_for(batch[i]));

    struct git_file file = git_folder_read(folder, "packed-refs");
    json_t *packed = parse_packed(file);
    for (size_t i = 0; i < count; i++) {
        const char *name = batch[i]->name;
        const char *loose = read_loose(folder, name);

        if (!batch[i]->is_done)
            continue;
        batch[i]->is_done = packed &&
                            strcmp(loose[0] ? loose : json_text(packed, name), batch[i]->old) == 0 &&
                            !is_below_another(packed, name);
        if (!batch[i]->is_done)
            git_folder_unlock(folder, name);
        else if (!batch[i]->fresh[0] && json_object_get(packed, name))
            json_object_set_new_nocheck(removed, name, json_true());
    }

    bool is_packed = json_object_size(removed) == 0 ||
                     git_folder_replace(folder, "packed-refs", &file, packed_without(file, removed));
    for (size_t i = 0; i < count; i++) {
        if (batch[i]->is_done && !is_packed)
            git_folder_unlock(folder, batch[i]->name);
        batch[i]->is_done =
            batch[i]->is_done && is_packed && git_folder_commit(folder, batch[i]->name, file_for(batch[i]));
    }
    json_decref(packed);
    json_decref(removed);
}

static void update_some(struct git_folder folder, struct git_ref_update *updates, size_t count,
                        bool are_removals)
{
    for (size_t next = 0; next < count;) {
        struct arena_mark mark = arena_mark();
        struct git_ref_update *batch[BATCH];
        size_t size = 0;

        for (; next < count && size < BATCH; next++) {
            if (!updates[next].is_done && are_removals == !updates[next].fresh[0])
                batch[size++] = &updates[next];
        }
        if (size > 0)
            update_batch(folder, batch, size);
        arena_release(mark);
    }
}

/* Removals come first, as the branch a/b can take the place of the branch a. */
void git_refs_update(struct git_folder folder, struct git_ref_update *updates, size_t count)
{
    update_some(folder, updates, count, true);
    update_some(folder, updates, count, false);
}

static bool can_be_packed(const struct git_ref_update *update)
{
    return git_refs_is_id(slice_of(update->fresh)) && strcmp(update->name, "HEAD") != 0;
}

/* Without a header, git sorts the file itself. */
void git_refs_pack(struct git_folder folder, struct git_ref_update *updates, size_t count)
{
    struct string_list lines = {0};
    struct git_file absent = git_file_of(NULL);

    for (size_t i = 0; i < count; i++) {
        if (can_be_packed(&updates[i]))
            STRING_LIST_ADD(&lines, arena_format("%s %s\n", updates[i].fresh, updates[i].name));
    }
    if (lines.count == 0 ||
        !git_folder_replace(folder, "packed-refs", &absent, git_file_of(string_list_join(lines, ""))))
        return;
    for (size_t i = 0; i < count; i++)
        updates[i].is_done = can_be_packed(&updates[i]);
}
