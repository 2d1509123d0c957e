#include "git/sync/config.h"

#include "base/arena.h"
#include "base/json.h"
#include "base/sha256.h"
#include "git/config.h"
#include "git/config_keys.h"

#define KEYS_NAMED_MAX 8

struct side {
    struct git_folder folder;
    struct git_file file;
    json_t *config; /* with the changes */
    json_t *changes;
};

static struct side read_side(struct git_folder folder, const char *name)
{
    struct git_file file = git_folder_read(folder, name);

    file.modified = (struct timespec){0};
    return (struct side){folder, file, file.kind <= GIT_FILE_REGULAR ? git_config_parse(file.content) : NULL,
                         json_object()};
}

static const char *digest_of(const json_t *values)
{
    struct sha256 hash = sha256_begin();

    for (size_t i = 0; i < json_array_size(values); i++) {
        const char *value = json_string_value(json_array_get(values, i));

        sha256_add(&hash, (struct slice){value, strlen(value) + 1});
    }
    return json_array_size(values) > 0 ? arena_string(sha256_end(&hash).text) : "";
}

static const char *digest_at(const struct side *side, const char *key)
{
    return digest_of(json_object_get(side->config, key));
}

/* Takes over the values. */
static void change(struct side *side, const char *key, json_t *values)
{
    if (strcmp(digest_of(values), digest_at(side, key)) != 0) {
        json_object_set_nocheck(side->changes, key, values);
        json_object_set_nocheck(side->config, key, values);
    }
    json_decref(values);
}

static bool write_side(const struct side *side, const char *name)
{
    return json_object_size(side->changes) == 0 ||
           git_folder_replace(side->folder, name, &side->file,
                              git_file_of(git_config_edit(side->file.content, side->changes)));
}

/* Git and Git LFS note these by themselves, and do so again on the host. */
static bool is_bookkeeping(const char *key)
{
    return slice_starts_with(slice_of(key), "lfs.") || strcmp(key, "core.worktree") == 0 ||
           strcmp(key, "core.repositoryformatversion") == 0;
}

static void tell_of_unexported(const struct git_pair *pair, const char *name, struct string_list keys)
{
    struct string_list named = {0};

    for (size_t i = 0; i < keys.count; i++) {
        if (!is_bookkeeping(keys.items[i]) && named.count <= KEYS_NAMED_MAX)
            STRING_LIST_ADD(&named, named.count < KEYS_NAMED_MAX ? keys.items[i] : "and more");
    }
    if (named.count > 0 && pair->pass->is_last)
        git_pass_note(pair->pass, "these changes to %s applied only in the sandbox: %s",
                      git_pair_name(pair, name), string_list_join(named, ", "));
}

/* Returns the keys that it has refused. Whether a key may cross can depend on another, which sorts after it.
 */
static struct string_list export(struct side *host, const struct side *inside, struct string_list keys,
                                 struct string_list *settled)
{
    struct string_list refused = {0};

    for (size_t i = 0; i < keys.count; i++) {
        json_t *values = json_object_get(inside->config, keys.items[i]);
        bool may_cross = git_config_keys_may_export(keys.items[i], values, host->config);

        if (may_cross)
            change(host, keys.items[i], values ? json_incref(values) : json_array());
        STRING_LIST_ADD(may_cross ? settled : &refused, keys.items[i]);
    }
    return refused;
}

static void merge(const struct git_pair *pair, const char *name, struct side *host, struct side *inside)
{
    struct git_baseline *baseline = &pair->pass->baseline;
    const char *section = git_pair_section(pair, name);
    struct string_list keys = git_baseline_keys(baseline, section, host->config, inside->config);
    struct string_list settled = {0};
    struct string_list wanted = {0};

    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        enum git_change where =
            git_baseline_compare(baseline, section, key, digest_at(host, key), digest_at(inside, key));

        /* A submodule has been moved. Without the key, git takes the folder that has the .git file. */
        if (where == GIT_CHANGED_INSIDE && pair->repository == pair && pair->host.path[0] &&
            strcmp(key, "core.worktree") == 0)
            change(host, key, json_array());
        if (where & GIT_CHANGED_ON_HOST)
            change(inside, key, git_config_keys_import(key, json_object_get(host->config, key)));
        if (where != GIT_CHANGED_NOWHERE)
            STRING_LIST_ADD(where == GIT_CHANGED_INSIDE &&
                                    strcmp(digest_at(host, key), digest_at(inside, key)) != 0
                                ? &wanted
                                : &settled,
                            key);
    }
    tell_of_unexported(pair, name, export(host, inside, export(host, inside, wanted, &settled), &settled));
    if (!write_side(host, name) || (!pair->pass->is_last && !write_side(inside, name))) {
        pair->pass->should_repeat = true;
        return;
    }
    for (size_t i = 0; !pair->pass->is_last && i < settled.count; i++)
        git_baseline_note(baseline, section, settled.items[i], digest_at(host, settled.items[i]),
                          digest_at(inside, settled.items[i]));
}

void git_sync_config(const struct git_pair *pair, const char *name)
{
    struct side host = read_side(pair->host, name);
    struct side inside = read_side(pair->inside, name);
    bool is_being_removed = inside.file.kind == GIT_FILE_ABSENT &&
                            git_baseline_has(&pair->pass->baseline, git_pair_section(pair, name));

    if (host.config && inside.config && !is_being_removed)
        merge(pair, name, &host, &inside);
    else if (pair->pass->is_last && !inside.config)
        git_pass_note(pair->pass, "the sandbox's %s is malformed, so its last changes are dropped",
                      git_pair_name(pair, name));
    json_decref(host.config);
    json_decref(host.changes);
    json_decref(inside.config);
    json_decref(inside.changes);
}

/* Without core.worktree, which a link could send anywhere. Git then takes the folder that has the .git file.
 */
const char *git_sync_first_config(struct git_folder inside)
{
    json_t *config = git_config_parse(git_folder_read(inside, "config").content);
    json_t *kept = json_pack("{s[s]}", "core.bare", "false");
    const char *key;
    json_t *values;

    json_object_foreach (config, key, values) {
        if (git_config_keys_is_format(key, values))
            json_object_set(kept, key, values);
    }

    const char *text = config ? git_config_edit(slice_of(""), kept) : NULL;
    json_decref(kept);
    json_decref(config);
    return text;
}
