#include "docker/sweep.h"

#include "base/clock.h"
#include "base/random_id.h"
#include "system/locks.h"
#include "system/state_folder.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* The engine may itself be removing a container, whose network is then busy for a moment longer. */
#define PATIENCE_MS 10000
#define PAUSE_MS 25
#define CALLS_AT_ONCE 8

/* In the order in which they can be removed. */
static const struct kind {
    const char *name;
    const char *listing;
    const char *list_key; /* NULL if the answer is the list */
    const char *id_key;
    const char *removal_query;
} kinds[] = {
    {"container", "/containers/json?all=1&", NULL, "Id", "?force=1&v=1"},
    {"network", "/networks?", NULL, "Id", ""},
    {"volume", "/volumes?", "Volumes", "Name", ""},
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
    const char *label; /* NAME=VALUE */
    bool spares_the_living;
    size_t removed;
};

/* An instance is locked before anything of it is made. So what is listed, and then found dead, is dead. */
static bool list(const struct sweep *sweep, const struct kind *kind, struct string_list *ids,
                 struct error *error)
{
    const char *filters = engine_escape(arena_format("{\"label\":{\"%s\":true}}", sweep->label));
    const char *text = engine_ask(sweep->engine, arena_format("GET %sfilters=%s", kind->listing, filters),
                                  NULL, arena_format("list the %ss", kind->name), error);
    json_t *answer = json_loads(text, 0, NULL);
    const json_t *items = kind->list_key ? json_object_get(answer, kind->list_key) : answer;

    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        struct string_list labels = json_to_entries(json_object_get(item, "Labels"));
        const char *instance = string_list_value(labels, LABEL "instance");

        if (string_list_has(labels, sweep->label) && instance &&
            !(sweep->spares_the_living && locks_is_alive(instance)))
            STRING_LIST_ADD(ids, engine_escape(json_text(item, kind->id_key)));
    }
    json_decref(answer);
    return text != NULL;
}

/* Returns why one is left, or NULL. */
static const char *remove_all(struct sweep *sweep, const struct kind *kind, struct string_list ids)
{
    struct engine_call calls[CALLS_AT_ONCE];
    const char *failure = NULL;

    for (size_t first = 0; first < ids.count; first += CALLS_AT_ONCE) {
        size_t count = 0;

        for (; count < CALLS_AT_ONCE && first + count < ids.count; count++)
            calls[count] = engine_begin(
                sweep->engine,
                arena_format("DELETE /%ss/%s%s", kind->name, ids.items[first + count], kind->removal_query),
                NULL);
        for (size_t i = 0; i < count; i++) {
            struct engine_answer answer = engine_await(&calls[i], ENGINE_TIMEOUT_MS);

            if (engine_is_success(answer))
                sweep->removed++;
            else if (answer.status != ENGINE_NOT_FOUND)
                failure = answer.text;
        }
    }
    return failure;
}

/* After a failure it begins again, since a killed launcher's last call may have made one more container. */
static bool sweep_all_kinds(struct sweep *sweep, struct error *error)
{
    const struct kind *unfailed = kinds; /* each kind has the whole patience */
    uint64_t deadline = 0;

    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds);) {
        struct string_list ids = {0};

        if (!list(sweep, kind, &ids, error))
            return false;
        const char *failure = remove_all(sweep, kind, ids);

        if (!failure) {
            kind++;
            continue;
        }
        if (kind >= unfailed) {
            deadline = clock_ms(CLOCK_MONOTONIC) + PATIENCE_MS;
            unfailed = kind + 1;
        }
        if (clock_ms(CLOCK_MONOTONIC) > deadline)
            return error_add(error, "%s could not remove a %s: %s", sweep->engine->name, kind->name, failure);
        poll(NULL, 0, PAUSE_MS);
        kind = kinds;
    }
    return true;
}

bool sweep_instance(const struct engine *engine, const char *instance, struct error *error)
{
    struct sweep sweep = {.engine = engine, .label = arena_format(LABEL "instance=%s", instance)};

    return sweep_all_kinds(&sweep, error);
}

bool sweep_dead(const struct engine *engine, size_t *removed, struct error *error)
{
    const char *owner = sweep_owner(error);

    if (!owner)
        return false;
    struct sweep sweep = {
        .engine = engine, .label = arena_format(LABEL "owner=%s", owner), .spares_the_living = true};
    bool is_done = sweep_all_kinds(&sweep, error);
    *removed += sweep.removed;
    return is_done;
}
