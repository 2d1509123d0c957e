/* Prepares a container for its user, as root and before any command runs. */
#include "init/account.h"
#include "init/protocol.h"
#include "init/roles.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_FILES SUPPLIED_FOLDER "/" SUPPLIED_SYSTEM

/* Returns the file, ready for a new line, with the name to use; or NULL if it needs none. */
static FILE *open_for_account(const char *path, unsigned id, const char **name)
{
    FILE *file = fopen(path, "a+e");
    char *text = NULL;
    char line_start[256];
    ssize_t length = file ? getdelim(&text, &(size_t){0}, '\0', file) : -1;

    snprintf(line_start, sizeof line_start, "\n%s:", *name);
    if (length > 0 && account_has_id(text, id)) {
        fclose(file);
        file = NULL;
    } else if (length > 0) {
        *name = strstr(text, line_start) ? ACCOUNT_OTHER_NAME : *name;
        fseek(file, 0, SEEK_END);
        fputs(text[length - 1] == '\n' ? "" : "\n", file);
    }
    free(text);
    return file;
}

/* Lookups take the first entry that has the id. The file may be a mount, so it is changed in place. */
static void put_user_first(const char *name, unsigned uid, unsigned gid, const char *home)
{
    FILE *file = fopen("/etc/passwd", "a+e");
    char *text = NULL;
    ssize_t length = file ? getdelim(&text, &(size_t){0}, '\0', file) : -1;

    if (file && ftruncate(fileno(file), 0) == 0 && fseek(file, 0, SEEK_SET) == 0)
        fprintf(file, ACCOUNT_USER_FORMAT "%s", name, uid, gid, home, length > 0 ? text : "");
    if (file)
        fclose(file);
    free(text);
}

static int link_if_missing(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    const char *own = path + strlen(SYSTEM_FILES);

    (void)status;
    if (place->level > 0 && (kind == FTW_D ? mkdir(own, 0755) : symlink(path, own)) != 0)
        return access(own, F_OK) == 0 ? FTW_CONTINUE : FTW_SKIP_SUBTREE;
    return FTW_CONTINUE;
}

int settle_main(char **arguments)
{
    char *rest;
    unsigned uid = (unsigned)strtoul(arguments[0], &rest, 10);
    unsigned gid = rest[0] ? (unsigned)strtoul(rest + 1, NULL, 10) : 0;
    const char *name = arguments[1];
    FILE *file;

    umask(022);
    if (arguments[3]) {
        put_user_first(name, uid, gid, arguments[2]);
    } else if ((file = open_for_account("/etc/passwd", uid, &name))) {
        fprintf(file, ACCOUNT_USER_FORMAT, name, uid, gid, arguments[2]);
        fclose(file);
    }
    if ((file = open_for_account("/etc/group", gid, &name))) {
        fprintf(file, "%s:x:%u:\n", name, gid);
        fclose(file);
    }
    nftw(SYSTEM_FILES, link_if_missing, 8, FTW_PHYS | FTW_ACTIONRETVAL);
    return EXIT_SUCCESS;
}
