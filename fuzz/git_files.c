/* A config and an index that a sandbox has written, on their way to the host. */
#include "fuzz/target.h"
#include "git/config.h"
#include "git/config_keys.h"
#include "git/index.h"

#define HOST_CONFIG "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = https://example.test/a\n"

/* No key or value may carry another setting into the host's file. */
static void check_config(struct slice text)
{
    json_t *inside = git_config_parse(text);
    json_t *expected = git_config_parse(slice_of(HOST_CONFIG));
    json_t *changes = json_object();
    const char *key;
    json_t *values;

    json_object_foreach (inside, key, values) {
        if (git_config_keys_may_export(key, values, expected)) {
            json_object_set_nocheck(changes, key, values);
            json_object_set_nocheck(expected, key, values);
        }
    }
    json_t *written = git_config_parse(slice_of(git_config_edit(slice_of(HOST_CONFIG), changes)));
    HOLDS(json_equal(written, expected));
    HOLDS(strcmp(git_config_value(written, "remote.origin.url"), "https://example.test/a") == 0);
    json_decref(written);
    json_decref(changes);
    json_decref(expected);
    json_decref(inside);
}

static void check_entry(const struct git_index_entry *entry, void *context)
{
    const char *path = arena_format("/%.*s/", SLICE_ARGS(entry->path));

    (void)context;
    HOLDS(path[1] != '/' && !strstr(path, "/../") && !strcasestr(path, "/.git/"));
}

static void check_index(struct slice bytes)
{
    struct git_index index = git_index_read(bytes, 20, check_entry, NULL);

    if (index.is_safe) {
        struct git_index again = git_index_read(git_index_write(&index, 20), 20, NULL, NULL);

        HOLDS(again.is_safe && strcmp(again.staged.text, index.staged.text) == 0);
    }
}

void target_run(struct slice input)
{
    struct arena_mark mark = arena_mark();

    check_config(input);
    check_index(input);
    arena_release(mark);
}
