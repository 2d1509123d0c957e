#include "init/vanishing.h"

#include "base/macros.h"
#include "init/init_config.h"
#include "init/protocol.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define KNOWN_MAX 1024
#define PATH_SHOWN_MAX 400

static char *known[KNOWN_MAX];
static size_t known_count;

/* Tools keep caches under names with a dot, which nobody misses. These are settings that a person has made.
 */
static bool is_worth_a_word(const char *name)
{
    static const char *const settings[] = {".bashrc",  ".gitconfig", ".netrc", ".npmrc",
                                           ".profile", ".ssh",       ".zshrc"};

    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcmp(name, settings[i]) == 0)
            return true;
    }
    return name[0] != '.' && !strchr(name, '\n');
}

static bool is_known(const char *path)
{
    for (size_t i = 0; i < known_count; i++) {
        if (strcmp(known[i], path) == 0)
            return true;
    }
    return false;
}

static void learn_names(const char *folder)
{
    DIR *listing = opendir(folder);
    char path[PATH_SHOWN_MAX];
    size_t seen = 0;

    for (const struct dirent *entry;
         listing && known_count < KNOWN_MAX && seen++ < KNOWN_MAX && (entry = readdir(listing));) {
        if (snprintf(path, sizeof path, "%s/%s", folder[1] ? folder : "", entry->d_name) > 0 &&
            is_worth_a_word(entry->d_name) && !is_known(path) && (known[known_count] = strdup(path)))
            known_count++;
    }
    if (listing)
        closedir(listing);
}

void vanishing_note_present(void)
{
    char *folders = init_config.vanishing_folders ? strdup(init_config.vanishing_folders) : NULL;

    for (char *rest = folders; rest;)
        learn_names(strsep(&rest, "\n"));
    free(folders);
}

void vanishing_report(uint64_t number, int to)
{
    size_t first = known_count;

    vanishing_note_present();
    for (size_t i = first; i < known_count && i < first + INIT_VANISHING_MAX; i++)
        dprintf(to, "%" PRIu64 " " INIT_VANISHING_WORD " %s\n", number, known[i]);
}
