#include "sandbox/state.h"

#include "program/message.h"
#include "system/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *folder;
static const char *socket_folder;
static const char *locks;

/* The XDG specification has a relative path ignored. */
static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);

    return value && value[0] == '/' ? value : NULL;
}

static const char *account_home(void)
{
    const struct passwd *account = getpwuid(getuid());

    return account ? arena_string(account->pw_dir) : NULL;
}

static const char *make_private(const char *path)
{
    struct stat status;

    if (!path_make_folder(path) || stat(path, &status) != 0)
        return NULL;
    errno = status.st_uid == geteuid() ? ENOTDIR : EPERM;
    if (status.st_uid != geteuid() || !S_ISDIR(status.st_mode) ||
        ((status.st_mode & 077) && chmod(path, 0700)))
        return NULL;
    return path_real(path);
}

bool state_open(void)
{
    const char *base = absolute_variable("XDG_STATE_HOME");
    const char *home = absolute_variable("HOME") ? absolute_variable("HOME") : account_home();
    const char *runtime = absolute_variable("XDG_RUNTIME_DIR");
    const char *path =
        arena_format("%s/postern", base ? base : arena_format("%s/.local/state", home ? home : ""));

    folder = make_private(path);
    if (!folder || !path_make_folder(arena_format("%s/sandboxes", folder)) ||
        !path_make_folder(arena_format("%s/logs", folder))) {
        message("cannot use the state folder %s: %s. Set XDG_STATE_HOME to a folder of your own", path,
                strerror(errno));
        return false;
    }
    locks = arena_format("%s/locks", folder);
    /* After su, XDG_RUNTIME_DIR can be someone else's. */
    struct stat status;
    if (runtime && stat(runtime, &status) == 0 && status.st_uid == geteuid())
        socket_folder = make_private(arena_format("%s/postern", runtime));
    if (!socket_folder)
        socket_folder = arena_format("%s/sandboxes", folder);
    return true;
}

const char *state_folder(void)
{
    return folder;
}

const char *state_socket_folder(void)
{
    return socket_folder;
}

const char *state_workspace_folder(void)
{
    return arena_format("%s/workspaces", folder);
}

struct string_list state_private_folders(void)
{
    const char *const rows[][2] = {
        {absolute_variable("HOME"), "the home folder"},
        {account_home(), "the home folder"},
        {folder, "Postern's state folder"},
        {absolute_variable("XDG_RUNTIME_DIR"), "the runtime folder"},
        {"/run", "the runtime folder"},
    };
    struct string_list folders = {0};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *real = rows[i][0] ? path_real(rows[i][0]) : NULL;
        if (real)
            STRING_LIST_ADD(&folders, real, rows[i][1]);
    }
    return folders;
}

static bool is_name(struct slice name)
{
    return name.length <= SANDBOX_NAME_MAX && slice_span(name, ASCII_ALPHANUMERICS) > 0 &&
           slice_span(name, ASCII_ALPHANUMERICS "._-") == name.length;
}

bool state_check_name(const char *name, const char *what)
{
    if (!is_name(slice_of(name)))
        message("%s cannot be \"%s\": use up to %d letters, digits, dots, hyphens and underscores, with a "
                "letter or digit first",
                what, name, SANDBOX_NAME_MAX);
    return is_name(slice_of(name));
}

/* Each lock is one byte of one empty file, so there is no lock file to remove, and no race in doing so. */
static int lock(off_t byte, int command, struct flock *range)
{
    int fd = open(locks, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    range->l_start = byte;
    range->l_len = 1;
    if (fd >= 0 && fcntl(fd, command, range) == 0)
        return fd;
    if (errno != EAGAIN)
        message("cannot lock %s: %s", locks, strerror(errno));
    close(fd);
    return -1;
}

/* Names have the bytes below 2^32. */
static off_t byte_of_instance(const char *instance)
{
    char digits[17];

    snprintf(digits, sizeof digits, "0%.15s", instance);
    return (off_t)(1ULL << 32) + (off_t)strtoull(digits, NULL, 16);
}

int state_lock_name(const char *name)
{
    return lock(slice_hash(slice_of(name)), F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
}

int state_try_name(const char *name)
{
    return lock(slice_hash(slice_of(name)), F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
}

int state_lock_instance(const char *instance)
{
    return lock(byte_of_instance(instance), F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
}

/* In doubt it is, so that nothing of it is removed. */
bool state_is_alive(const char *instance)
{
    struct flock range = {.l_type = F_RDLCK};
    int fd = lock(byte_of_instance(instance), F_OFD_GETLK, &range);

    close(fd);
    return fd < 0 || range.l_type != F_UNLCK;
}

void state_await_end(const char *instance)
{
    close(lock(byte_of_instance(instance), F_OFD_SETLKW, &(struct flock){.l_type = F_RDLCK}));
}

struct string_list state_names(void)
{
    struct string_list names = {0};
    struct dirent **entries = NULL;
    int count = scandir(arena_format("%s/sandboxes", folder), &entries, NULL, alphasort);

    for (int i = 0; i < count; i++) {
        struct slice file = slice_of(entries[i]->d_name);
        struct slice name = slice_first(file, file.length - strlen(".json"));
        if (slice_equals(slice_after(file, name.length), ".json") && is_name(name))
            STRING_LIST_ADD(&names, arena_copy(name));
        free(entries[i]);
    }
    free(entries);
    return names;
}

static const char *path_of(const char *name)
{
    return arena_format("%s/sandboxes/%s.json", folder, name);
}

bool state_load(const char *name, json_t **record)
{
    json_error_t error;

    *record = json_load_file(path_of(name), 0, &error);
    if (!*record && access(path_of(name), F_OK) != 0)
        return true;
    if (json_number_at(*record, "v") == STATE_FORMAT_VERSION && strcmp(json_text(*record, "name"), name) == 0)
        return true;
    message("cannot use %s: %s. Remove it if its sandbox is gone", path_of(name),
            *record ? "it is not of this version of Postern" : error.text);
    json_decref(*record);
    *record = NULL;
    return false;
}

bool state_save(const json_t *record)
{
    const char *path = path_of(json_text(record, "name"));
    const char *draft = arena_format("%s.new", path);

    if (json_dump_file(record, draft, JSON_INDENT(2)) == 0 && rename(draft, path) == 0)
        return true;
    message("cannot write %s: %s", path, strerror(errno));
    unlink(draft);
    return false;
}

void state_forget(const json_t *record)
{
    unlink(json_text(record, "control"));
    unlink(path_of(json_text(record, "name")));
}

const char *state_status(const json_t *record)
{
    return state_is_alive(json_text(record, "instance")) ? json_text(record, "status") : "dead";
}
