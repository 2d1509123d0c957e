#include "git/baseline.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/json.h"
#include "base/writer.h"

/* Its format has the version of the plan beside it: for each key a section, the key and both values, with
 * NULs. */
#define FILE_NAME "baseline"

static void set(struct git_baseline *baseline, const char *section, const char *key, const char *both)
{
    if (!json_object_get(baseline->sections, section))
        json_object_set_new_nocheck(baseline->sections, section, json_object());
    json_object_set_new_nocheck(json_object_get(baseline->sections, section), key, json_string_nocheck(both));
}

bool git_baseline_load(struct git_baseline *baseline, struct git_folder folder)
{
    struct git_file file = git_folder_read(folder, FILE_NAME);

    if (file.kind > GIT_FILE_REGULAR)
        return false;
    *baseline = (struct git_baseline){json_object()};
    for (struct slice rest = file.content; rest.length > 0;) {
        const char *section = slice_cut(&rest, '\0').data;
        const char *key = slice_cut(&rest, '\0').data;

        set(baseline, section, key, slice_cut(&rest, '\0').data);
    }
    return true;
}

static bool append(struct writer *file, const char *text)
{
    size_t size = strlen(text) + 1;

    if (!writer_grow(file, size))
        return false;
    writer_slice(file, (struct slice){text, size});
    return true;
}

bool git_baseline_save(struct git_baseline *baseline, struct git_folder folder)
{
    struct writer file = {0};
    bool is_whole = true;
    const char *section;
    const char *key;
    json_t *keys;
    json_t *both;

    json_object_foreach (baseline->has_changed ? baseline->sections : NULL, section, keys) {
        json_object_foreach (keys, key, both)
            is_whole = is_whole && append(&file, section) && append(&file, key) &&
                       append(&file, json_string_value(both));
    }
    git_folder_unlock(folder,
                      FILE_NAME); /* a crash may have left it; the mirror's own lock keeps others out */
    is_whole =
        is_whole && (!baseline->has_changed ||
                     git_folder_replace(folder, FILE_NAME, NULL,
                                        (struct git_file){GIT_FILE_REGULAR,
                                                          file.data ? writer_result(&file) : slice_of("")}));
    free(file.data);
    json_decref(baseline->sections);
    return is_whole;
}

struct string_list git_baseline_keys(const struct git_baseline *baseline, const char *section, json_t *host,
                                     json_t *inside)
{
    json_t *objects[] = {host, inside, json_object_get(baseline->sections, section)};
    struct string_list keys = {0};
    const char *key;
    json_t *value;

    for (size_t i = 0; i < COUNT_OF(objects); i++) {
        json_object_foreach (objects[i], key, value) {
            if ((i < 1 || !json_object_get(host, key)) && (i < 2 || !json_object_get(inside, key)))
                STRING_LIST_ADD(&keys, arena_string(key));
        }
    }
    return string_list_sorted(keys);
}

bool git_baseline_has(const struct git_baseline *baseline, const char *section)
{
    return json_object_size(json_object_get(baseline->sections, section)) > 0;
}

enum git_change git_baseline_compare(const struct git_baseline *baseline, const char *section,
                                     const char *key, const char *host, const char *inside)
{
    struct slice was_inside = slice_of(json_text(json_object_get(baseline->sections, section), key));
    struct slice was_on_host = slice_cut(&was_inside, '\n');

    return (slice_equals(was_on_host, host) ? 0 : GIT_CHANGED_ON_HOST) |
           (slice_equals(was_inside, inside) ? 0 : GIT_CHANGED_INSIDE);
}

void git_baseline_note(struct git_baseline *baseline, const char *section, const char *key, const char *host,
                       const char *inside)
{
    baseline->has_changed = true;
    if (host[0] || inside[0])
        set(baseline, section, key, arena_format("%s\n%s", host, inside));
    else
        json_object_del(json_object_get(baseline->sections, section), key);
}

void git_baseline_forget(struct git_baseline *baseline, const char *folder)
{
    const char *prefix = arena_format("%s/", folder);
    const char *section;
    json_t *keys;
    void *next;

    json_object_foreach_safe (baseline->sections, next, section, keys) {
        if (slice_starts_with(slice_of(section), prefix)) {
            json_object_del(baseline->sections, section);
            baseline->has_changed = true;
        }
    }
}
