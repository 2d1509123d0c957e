#include "sandbox/files/policy_exposure.h"

#include "base/sha256.h"
#include "system/file.h"
#include "system/locks.h"
#include "system/path.h"
#include "system/state_folder.h"

#include <unistd.h>

#define FILE_SIZE_MAX (64 * MIB)

/* It has a line with the version and the instances, and then the trusted content. */
static const char *file_of(const char *path)
{
    return arena_format("%s/exposed/%s", state_folder(), sha256_of(slice_of(path)).text + strlen("sha256:"));
}

static bool save(const struct policy_exposure *exposure)
{
    const char *file = file_of(exposure->path);
    const char *head =
        arena_format("%d %s\n", POLICY_EXPOSURE_VERSION, string_list_join(exposure->instances, " "));
    size_t size = strlen(head) + exposure->trusted.length;
    struct writer content = {.data = arena_alloc(size), .capacity = size};

    writer_text(&content, head);
    writer_slice(&content, exposure->trusted);
    return path_make_folder(path_parent(file)) && file_write(file, writer_result(&content), 0600);
}

static struct policy_exposure load(const char *path)
{
    struct policy_exposure exposure = {path, file_read(file_of(path), FILE_SIZE_MAX)};

    if (!exposure.trusted.data)
        return (struct policy_exposure){0};

    struct slice head = slice_cut(&exposure.trusted, '\n');
    slice_cut(&head, ' ');
    while (head.length > 0) {
        const char *instance = arena_copy(slice_cut(&head, ' '));

        if (locks_is_alive(instance))
            STRING_LIST_ADD(&exposure.instances, instance);
    }
    return exposure;
}

bool policy_exposure_note(const char *path, const char *instance, struct slice trusted)
{
    struct policy_exposure exposure = load(path);

    if (!exposure.path)
        exposure = (struct policy_exposure){path, trusted};
    string_list_add_once(&exposure.instances, instance);
    return save(&exposure);
}

/* The sandbox may have put a link in the file's place. */
struct policy_exposure policy_exposure_find(const char *path)
{
    const char *name = slice_tail(slice_of(path), '/').data;
    const char *folder = path_real(arena_format("%.*s.", (int)(name - path), path));
    struct policy_exposure exposure = load(path_tidy(arena_format("%s/%s", folder ? folder : "", name)));

    return exposure.path || !path_real(path) ? exposure : load(path_real(path));
}

bool policy_exposure_accept(const struct policy_exposure *exposure, struct slice content)
{
    if (exposure->instances.count == 0)
        return unlink(file_of(exposure->path)) == 0 || access(file_of(exposure->path), F_OK) != 0;
    return save(&(struct policy_exposure){exposure->path, content, exposure->instances});
}
