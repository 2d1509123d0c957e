#include "launcher/surroundings/locality.h"

#include "init/account.h"
#include "init/protocol.h"
#include "launcher/host_programs.h"
#include "sandbox/environment.h"
#include "sandbox/local/view.h"
#include "system/file.h"
#include "system/path.h"

#include <pwd.h>
#include <unistd.h>

#define LOCALE_ARCHIVE "/usr/lib/locale/locale-archive"
#define SYSTEM_FILE_MAX (16 * MIB) /* Fedora's archive of every locale is too large to copy at each start */

/* In a container, init links to each of these from the same path, where the image has nothing. */
static void supply_system_file(struct spec *spec, const char *path)
{
    struct slice content = spec->image ? file_read(path, SYSTEM_FILE_MAX) : (struct slice){0};

    if (content.data)
        supplied_add(&spec->supplied, arena_format(SUPPLIED_SYSTEM "%s", path), content);
}

static void supply_time_zone(struct spec *spec)
{
    const char *zone = environment_time_zone();

    if (!zone)
        return;
    STRING_LIST_ADD(&spec->implied_variables, arena_format("TZ=%s", zone));
    if (spec->supplied.folder && !strstr(zone, ".."))
        supply_system_file(spec, path_tidy(arena_format("/usr/share/zoneinfo/%s", zone + (zone[0] == ':'))));
}

/* In the order of terminfo(5). */
static void supply_terminal(struct spec *spec)
{
    const char *type = environment_or("TERM", "");
    struct slice folders = slice_of(arena_format(
        "%s:%s/.terminfo:%s:/etc/terminfo:/lib/terminfo:/usr/share/terminfo", environment_or("TERMINFO", ""),
        environment_or("HOME", ""), environment_or("TERMINFO_DIRS", "")));

    while (type[0] && !strchr(type, '/') && folders.length > 0) {
        const char *folder = arena_copy(slice_cut(&folders, ':'));
        const char *path = arena_format("%s/%c/%s", folder, type[0], type);
        struct slice entry = folder[0] == '/' ? file_read(path, 64 * KIB) : (struct slice){0};

        if (!entry.data || host_programs_distrust(path, spec->workspace))
            continue;
        if (spec->image || !view_is_system(folder) || getenv("TERMINFO") || getenv("TERMINFO_DIRS")) {
            supplied_add(&spec->supplied, arena_format("terminfo/%c/%s", type[0], type), entry);
            STRING_LIST_ADD(&spec->implied_variables, "TERMINFO_DIRS=:" SUPPLIED_FOLDER "/terminfo");
        }
        return;
    }
}

/* A directory service, which has the user's name on the host, is out of the sandbox's reach. */
static void name_local_user(struct spec *spec, const char *name)
{
    const char *path = path_real("/etc/passwd");
    struct slice accounts = path ? file_read(path, SYSTEM_FILE_MAX) : (struct slice){0};

    if (!accounts.data || account_has_id(accounts.data, getuid()) || mounts_showing_at(&spec->mounts, path))
        return;

    const char *text =
        arena_format(ACCOUNT_USER_FORMAT "%s", name, getuid(), getgid(), spec->home, accounts.data);
    mounts_append(&spec->mounts, (struct mount){supplied_add(&spec->supplied, "passwd", slice_of(text)), path,
                                                MOUNT_READ_ONLY, .is_implied = true});
}

static const char *user_name(const struct spec *spec)
{
    const struct passwd *account = getpwuid(getuid());
    const char *name = account ? account->pw_name : environment_or("USER", "");
    bool is_plain = name[0] && name[0] != '-' && strspn(name, ASCII_ALPHANUMERICS "._-@") == strlen(name);

    return is_plain && !spec->settings.user ? arena_string(name) : ACCOUNT_OTHER_NAME;
}

void locality_supply(struct spec *spec)
{
    const char *locale = environment_or("LC_ALL", environment_or("LANG", "C"));

    spec->user_name = user_name(spec);
    if (!spec->settings.user)
        STRING_LIST_ADD(&spec->implied_variables, arena_format("USER=%s", spec->user_name),
                        arena_format("LOGNAME=%s", spec->user_name));
    supply_time_zone(spec);
    if (!spec->supplied.folder)
        return;
    if (strchr(locale, '_'))
        supply_system_file(spec, LOCALE_ARCHIVE);
    supply_terminal(spec);
    if (!spec->image)
        name_local_user(spec, spec->user_name);
}
