#include "docker/sweep.h"

#include "base/random_id.h"
#include "program/message.h"
#include "sandbox/state.h"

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

const char *sweep_owner(void)
{
    struct random_id owner = random_id();

    if ((symlink(owner.text, owner_path()) == 0 || errno == EEXIST) &&
        readlink(owner_path(), owner.text, sizeof owner.text - 1) == sizeof owner.text - 1)
        return arena_string(owner.text);
    message("cannot use %s: %s", owner_path(), strerror(errno));
    return NULL;
}

bool sweep_has_owner(void)
{
    return readlink(owner_path(), &(char){0}, 1) > 0;
}

/* An instance is locked before anything of it is made. So what is listed, and then found dead, is dead. */
static bool list(const struct kind *kind, const char *filter, bool spares_the_living, struct string_list *ids)
{
    struct child listing =
        engine_start(ENGINE_COMMAND(kind->name, "ls", kind->listing_flag, "--filter", filter, "--format",
                                    arena_format("%s {{.Label \"" LABEL "instance\"}}", kind->format)),
                     (struct string_list){0});
    const char *output = engine_finish(&listing, arena_format("list the %ss", kind->name));

    for (struct slice rest = slice_of(output ? output : ""); rest.length > 0;) {
        struct slice instance = slice_cut(&rest, '\n');
        const char *id = arena_copy(slice_cut(&instance, ' '));
        if (!spares_the_living || !state_is_alive(arena_copy(instance)))
            STRING_LIST_ADD(ids, id);
    }
    return output != NULL;
}

static bool sweep_kind(const struct kind *kind, const char *filter, bool spares_the_living, size_t *removed)
{
    struct child_result result = {0};

    for (int try = 0; try < TRIES; try++) {
        struct string_list argv = ENGINE_COMMAND(kind->name, "rm", kind->removal_flag);
        size_t bare = argv.count;

        if (!list(kind, filter, spares_the_living, &argv))
            return false;
        if (argv.count == bare)
            return true;
        *removed += try == 0 ? argv.count - bare : 0;
        result = engine_run(argv);
        if (result.status == 0)
            return true;
        usleep(PAUSE_US);
    }
    message("Docker could not remove a %s: %s", kind->name, result.errors);
    return false;
}

static bool sweep(const char *filter, bool spares_the_living, size_t *removed)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!sweep_kind(&kinds[i], filter, spares_the_living, removed))
            return false;
    }
    return true;
}

bool sweep_instance(const char *instance)
{
    return sweep(arena_format("label=" LABEL "instance=%s", instance), false, &(size_t){0});
}

bool sweep_dead(size_t *removed)
{
    const char *owner = sweep_owner();

    return owner && sweep(arena_format("label=" LABEL "owner=%s", owner), true, removed);
}
