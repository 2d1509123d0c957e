#include "sandbox/files/file_entries.h"

#include "base/writer.h"

#include <limits.h>
#include <string.h>
#include <time.h>

static json_t *readable(const char *bytes)
{
    char text[4 * PATH_MAX];
    struct writer writer = WRITER_OVER(text);
    json_t *exact = json_string(bytes);

    if (exact)
        return exact;
    writer_printable(&writer, slice_of(bytes));
    return json_stringn(text, writer.length);
}

json_t *file_entries_json(const struct file_entry *entry)
{
    json_t *name = readable(entry->name);
    bool is_exact = json_string_length(name) == strlen(entry->name);
    char text[2 * NAME_MAX + 2];
    struct writer hex = WRITER_OVER(text);
    char modified[32] = "";
    struct tm utc;

    for (const char *at = entry->name; !is_exact && *at; at++)
        writer_format(&hex, "%02x", (unsigned char)*at);
    if (gmtime_r(&entry->modified, &utc))
        strftime(modified, sizeof modified, "%FT%TZ", &utc);
    return json_pack("{so so* ss sI ss so*}", "name", name, "name_hex",
                     is_exact ? NULL : json_stringn(text, hex.length), "type", entry->type, "size",
                     (json_int_t)entry->size, "modified", modified, "link",
                     entry->link[0] ? readable(entry->link) : NULL);
}
