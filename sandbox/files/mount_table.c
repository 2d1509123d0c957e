#include "sandbox/files/mount_table.h"

#include <stdio.h>
#include <string.h>

static const char *const access_words[] = {[MOUNT_WRITABLE] = "writable",
                                           [MOUNT_READ_ONLY] = "read_only",
                                           [MOUNT_HIDDEN] = "hidden",
                                           [MOUNT_TMPFS] = "tmpfs"};

static const char *encoded(const char *path)
{
    char *text = arena_alloc(3 * strlen(path) + 1);

    for (char *end = text; *path; path++) {
        if (*path > ' ' && *path <= '~' && *path != '%')
            *end++ = *path;
        else
            end += snprintf(end, sizeof "%00", "%%%02X", (unsigned char)*path);
    }
    return text;
}

static const char *decoded(const json_t *object, const char *key)
{
    struct slice text = slice_of(json_text(object, key));
    char *path = arena_alloc(text.length + 1);

    return slice_percent_decode(text, path, text.length + 1) && path[0] ? path : "/";
}

json_t *mount_table_write(const struct mounts *mounts, const char *working_folder)
{
    json_t *list = json_array();

    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        json_array_append_new(list, json_pack("{ss ss ss sb}", "source", encoded(mount->source), "target",
                                              encoded(mount->target), "access", access_words[mount->access],
                                              "guard", mount->is_guard));
    }
    return json_pack("{so ss}", "mounts", list, "working_folder",
                     encoded(working_folder ? working_folder : "/"));
}

struct mount_table mount_table_read(const json_t *view)
{
    const json_t *list = json_object_get(view, "mounts");
    struct mount_table table = {.working_folder = decoded(view, "working_folder")};

    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *mount = json_array_get(list, i);
        enum mount_access access = MOUNT_WRITABLE;
        while (access < MOUNT_TMPFS && strcmp(access_words[access], json_text(mount, "access")) != 0)
            access++;
        mounts_append(&table.mounts, (struct mount){decoded(mount, "source"), decoded(mount, "target"),
                                                    access, json_is_true(json_object_get(mount, "guard"))});
    }
    return table;
}
