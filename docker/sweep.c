#include "docker/sweep.h"

#include "base/random_id.h"
#include "system/locks.h"
#include "system/state_folder.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* The engine may itself be removing a container, whose network is then busy for a moment longer. */
#define TRIES 50
#define PAUSE_US 200000

/* In the order in which they can be removed. */
static const struct kind {
    const char *name;
    const char *format;
    const char *listing_flag;
    const char *removal_flag;
} kinds[] = {
    {"container", "{{.ID}}", "--all", "--force"},
    {"network", "{{.ID}}", "--no-trunc", "--"},
    {"volume", "{{.Name}}", "--quiet=false", "--"},
};

/* A symbolic link is made whole or not at all, so launchers that race agree on one. */
static const char *owner_path(void)
{
    return arena_format("%s/owner", state_folder());
}

const char *sweep_owner(struct error *error)
{
    struct random_id owner = random_id();

    if ((symlink(owner.text, owner_path()) == 0 || errno == EEXIST) &&
        readlink(owner_path(), owner.text, sizeof owner.text - 1) == sizeof owner.text - 1)
        return arena_string(owner.text);
    error_add(error, "cannot use %s: %s", owner_path(), strerror(errno));
    return NULL;
}

bool sweep_has_owner(void)
{
    return readlink(owner_path(), &(char){0}, 1) > 0;
}

struct sweep {
    const struct engine *engine;
    const char *filter;
    bool spares_the_living;
    size_t removed;
};

/* An instance is locked before anything of it is made. So what is listed, and then found dead, is dead. */
static bool list(const struct sweep *sweep, const struct kind *kind, struct string_list *ids,
                 struct error *error)
{
    const char *format = arena_format("%s {{.Label \"" LABEL "instance\"}}", kind->format);
    struct child listing =
        engine_start(sweep->engine, ENGINE_COMMAND(kind->name, "ls", kind->listing_flag, "--filter",
                                                   sweep->filter, "--format", format));
    const char *output = engine_finish(&listing, arena_format("list the %ss", kind->name), error);

    for (struct slice rest = slice_of(output ? output : ""); rest.length > 0;) {
        struct slice instance = slice_cut(&rest, '\n');
        const char *id = arena_copy(slice_cut(&instance, ' '));
        if (!sweep->spares_the_living || !locks_is_alive(arena_copy(instance)))
            STRING_LIST_ADD(ids, id);
    }
    return output != NULL;
}

static bool sweep_kind(struct sweep *sweep, const struct kind *kind, struct error *error)
{
    struct child_result result = {0};

    for (int try = 0; try < TRIES; try++) {
        struct string_list argv = ENGINE_COMMAND(kind->name, "rm", kind->removal_flag);
        size_t bare = argv.count;

        if (!list(sweep, kind, &argv, error))
            return false;
        if (argv.count == bare)
            return true;
        if (try == 0)
            sweep->removed += argv.count - bare;
        result = engine_run(sweep->engine, argv);
        if (result.status == 0)
            return true;
        usleep(PAUSE_US);
    }
    return error_add(error, "Docker could not remove a %s: %s", kind->name, result.errors);
}

static bool sweep_all_kinds(struct sweep *sweep, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!sweep_kind(sweep, &kinds[i], error))
            return false;
    }
    return true;
}

bool sweep_instance(const struct engine *engine, const char *instance, struct error *error)
{
    struct sweep sweep = {.engine = engine, .filter = arena_format("label=" LABEL "instance=%s", instance)};

    return sweep_all_kinds(&sweep, error);
}

bool sweep_dead(const struct engine *engine, size_t *removed, struct error *error)
{
    const char *owner = sweep_owner(error);

    if (!owner)
        return false;
    struct sweep sweep = {.engine = engine,
                          .filter = arena_format("label=" LABEL "owner=%s", owner),
                          .spares_the_living = true};
    bool is_done = sweep_all_kinds(&sweep, error);
    *removed += sweep.removed;
    return is_done;
}
