#include "base/json.h"
#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "program/message.h"
#include "sandbox/files/file_entries.h"

#include <stdio.h>

static const char help[] =
    "NAME [PATH] [--json]\n"
    "\n"
    "Lists a folder in a sandbox, by default its working folder. PATH is the path inside the sandbox, in\n"
    "its workspace or another mount.\n"
    "\n"
    "  --json  print a JSON array, with each entry's name, type, size, modified and link\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern list job-7 /mnt/user-data/outputs\n"
    "\n"
    "Exit status: 0 done, 1 the folder could not be listed, 2 a mistake in the arguments.\n";

struct listing {
    bool as_json;
    size_t count;
};

static void print_entry(const struct file_entry *entry, void *context)
{
    struct listing *listing = context;
    struct arena_mark mark = arena_mark();
    json_t *object = file_entries_json(entry);

    if (listing->as_json) {
        fputs(listing->count > 0 ? ",\n" : "[\n", stdout);
        json_dumpf(object, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    } else {
        if (listing->count == 0)
            printf("%-9s  %12s  %-20s  NAME\n", "TYPE", "BYTES", "MODIFIED");
        printf("%-9s  %12lld  %-20s  %s%s%s\n", entry->type, json_number_at(object, "size"),
               entry->modified ? json_text(object, "modified") : "", arena_printable(entry->name),
               entry->link[0] ? " -> " : "", arena_printable(entry->link));
    }
    listing->count++;
    json_decref(object);
    arena_release(mark);
}

int command_list(int argc, char **argv, struct error *error)
{
    struct listing listing = {0};
    const struct flag flags[] = {{"json", .is_set = &listing.as_json}, {0}};
    const char *path = ".";
    struct sandbox_state *state;
    int status = sandboxes_parse_file_call(argc, argv, flags, help, &state, &path, error);

    if (!state)
        return status;
    if (!files_list(state, path, print_entry, &listing, error))
        return EXIT_FAILURE;
    if (listing.as_json)
        puts(listing.count > 0 ? "\n]" : "[]");
    else if (listing.count == 0)
        message("the folder is empty");
    return EXIT_SUCCESS;
}
