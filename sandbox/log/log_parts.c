#include "sandbox/log/log_parts.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "sandbox/log/log_store.h"
#include "system/path.h"

struct log_parts log_parts_list(const char *path)
{
    const char *folder = path_parent(path);
    const char *name = strrchr(path, '/') + 1;
    const char *extension = strrchr(name, '.') ? strrchr(name, '.') : "";
    const char *prefix = arena_format("%.*s.%s", (int)(strlen(name) - strlen(extension)), name,
                                      strcmp(folder, log_store_folder()) == 0 ? "" : "part-");
    struct log_parts parts = {0};
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    uint64_t last = 0;

    for (int i = 0; i < count; i++) {
        struct slice rest = slice_after(slice_of(entries[i]->d_name), strlen(prefix));
        struct slice digits = slice_first(rest, slice_span(rest, "0123456789"));

        if (slice_starts_with(slice_of(entries[i]->d_name), prefix) &&
            slice_equals(slice_after(rest, digits.length), extension) &&
            slice_to_number(digits, INT64_MAX, &last))
            STRING_LIST_ADD(&parts.paths, arena_format("%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    parts.next = arena_format("%s/%s%" PRIu64 "%s", folder, prefix, last + 1, extension);
    return parts;
}
