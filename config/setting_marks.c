#include "config/setting_marks.h"

#include <string.h>

#include "base/arena.h"
#include "base/sha256.h"
#include "config/keys.h"
#include "config/scalar_types.h"

struct mark_sink {
    struct key_sink sink; /* first, so that its address is this struct's */
    struct string_list marks;
};

static void take_text(struct key_sink *sink, const struct key *key, const char *suffix, const char *text)
{
    const char *path = key->block ? arena_format("%s.%s", key->block, key->name) : key->name;

    (void)suffix;
    STRING_LIST_ADD(&((struct mark_sink *)sink)->marks,
                    arena_format("%s %.16s", path, sha256_of(slice_of(text)).text + strlen("sha256:")));
}

struct string_list setting_marks_of(const struct settings *settings)
{
    struct mark_sink marking = {.sink.take = take_text};

    for (const struct key *key = keys; key < keys + key_count; key++) {
        const void *value = keys_value(key, &(struct configuration){.settings = unconst(settings)});

        if (value && key->name && key->group != GROUP_PRESETS && key->type->describe &&
            (key->type->width == 0 || scalar_get(key, value) != key->initial))
            key->type->describe(key, value, &marking.sink);
    }
    return marking.marks;
}

const char *setting_marks_keys_missing_from(struct string_list marks, struct string_list others)
{
    struct string_list paths = {0};

    for (size_t i = 0; i < marks.count; i++) {
        struct slice mark = slice_of(marks.items[i]);
        const char *path = arena_copy(slice_cut(&mark, ' '));

        if (!string_list_has(others, marks.items[i]) && !string_list_has(paths, path))
            STRING_LIST_ADD(&paths, path);
    }
    return string_list_join(paths, ", ");
}
