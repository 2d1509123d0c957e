#include "launcher/logout.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/string_list.h"

static struct string_list lines_of(const char *path)
{
    struct string_list lines = {0};
    FILE *file = fopen(path, "re");
    char line[4 * KIB];

    while (file && fgets(line, sizeof line, file))
        STRING_LIST_ADD(&lines, arena_copy(slice_trim(slice_of(line))));
    if (file)
        fclose(file);
    return lines;
}

/* As NAME=VALUE, in the order of logind.conf(5): the main file, and then the drop-ins. */
static struct string_list logind_settings(const char *root)
{
    static const char *const patterns[] = {
        "/usr/lib/systemd/logind.conf", "/etc/systemd/logind.conf", "/usr/lib/systemd/logind.conf.d/*.conf",
        "/run/systemd/logind.conf.d/*.conf", "/etc/systemd/logind.conf.d/*.conf"};
    struct string_list settings = {0};

    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        glob_t files = {0};

        glob(arena_format("%s%s", root, patterns[i]), 0, NULL, &files);
        for (size_t j = 0; j < files.gl_pathc; j++) {
            struct string_list lines = lines_of(files.gl_pathv[j]);

            for (size_t k = 0; k < lines.count; k++) {
                struct slice value = slice_of(lines.items[k]);
                struct slice name = slice_trim(slice_cut(&value, '='));
                STRING_LIST_ADD(&settings,
                                arena_format("%.*s=%.*s", SLICE_ARGS(name), SLICE_ARGS(slice_trim(value))));
            }
        }
        globfree(&files);
    }
    return settings;
}

static bool has_word(const char *words, const char *word)
{
    return strstr(arena_format(" %s ", words), arena_format(" %s ", word)) != NULL;
}

static bool kills_sessions_of(const char *root, const char *user)
{
    struct string_list settings = logind_settings(root);
    const char *excluded = string_list_value(settings, "KillExcludeUsers");
    const char *only = string_list_value(settings, "KillOnlyUsers");
    const char *all = string_list_value(settings, "KillUserProcesses");

    if (has_word(excluded ? excluded : "root", user))
        return false;
    if (only && only[0])
        return has_word(only, user);
    return all && has_word("yes true on 1", all);
}

const char *logout_risk(const char *root, const char *user)
{
    const char *cgroups = string_list_join(lines_of(arena_format("%s/proc/self/cgroup", root)), "\n");
    bool lingers = access(arena_format("%s/var/lib/systemd/linger/%s", root, user), F_OK) == 0;

    if (strstr(cgroups, "/user@") && !lingers)
        return "systemd stops your user manager then. `loginctl enable-linger` prevents that";
    if (strstr(cgroups, "/session-") && kills_sessions_of(root, user))
        return "systemd is set to kill a session's processes. Run `loginctl enable-linger`, and start the "
               "sandbox with `systemd-run --user --scope postern up ...`";
    return NULL;
}
