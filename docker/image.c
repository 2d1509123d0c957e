#include "docker/image.h"

#include "base/notice.h"
#include "channel/channel.h"
#include "docker/engine_choice.h"
#include "docker/image_archive.h"
#include "init/protocol.h"
#include "system/locks.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PULL_TIMEOUT_MS (2 * 3600 * 1000)
#define LOAD_WAIT_SECONDS 300
#define FIRST_INIT_WITH_A_LINK 3

struct image image_look_up(const struct engine *engine, const char *name)
{
    return (struct image){
        .name = name, .inspecting = engine_begin(engine, arena_format("GET /images/%s/json", name), NULL)};
}

const char *image_own_name(const char *programs)
{
    return arena_format("postern-sidecar:%.16s", programs + strlen("sha256:"));
}

void image_forget(struct image *image)
{
    if (image->inspecting.engine)
        engine_await(&image->inspecting, 0);
}

static bool is_present(struct image *image)
{
    json_t *facts = json_loads(engine_await(&image->inspecting, ENGINE_TIMEOUT_MS).text, 0, NULL);
    const json_t *config = json_object_get(facts, "Config");
    const json_t *labels = json_object_get(config, "Labels");
    long init = strtol(json_text(labels, LABEL "init"), NULL, 10);

    image->id = arena_string(json_text(facts, "Id"));
    image->command = json_to_strings(json_object_get(config, "Entrypoint"));
    string_list_add_all(&image->command, json_to_strings(json_object_get(config, "Cmd")).items);
    image->is_sidecar = strtol(json_text(labels, LABEL "channel"), NULL, 10) == CHANNEL_VERSION;
    image->has_our_init = init == INIT_PROTOCOL_VERSION;
    image->has_inside_link = init >= FIRST_INIT_WITH_A_LINK;
    json_decref(facts);
    return image->id[0] != '\0';
}

static bool is_present_now(struct image *image)
{
    *image = image_look_up(image->inspecting.engine, image->name);
    return is_present(image);
}

/* By the engine's command, which has the user's credentials and shows the progress. */
static bool pull(const struct engine *engine, const char *name, struct error *error)
{
    const int fds[] = {CHILD_NOTHING, STDERR_FILENO, CHILD_CAPTURED};
    struct string_list argv = {0};

    if (!engine->program)
        return error_add(
            error, "the engine lacks the image %s, and %s's command, which would pull it, is not installed",
            name, engine->name);
    notice("pulling %s", name);
    STRING_LIST_ADD(&argv, engine->program, "pull", name);
    struct child child = child_start(&(struct child_plan){
        argv, engine_choice_environment(engine->choice).items, fds, COUNT_OF(fds), .shares_terminal = true});
    struct child_result result = child_finish(&child, PULL_TIMEOUT_MS);

    return result.status == 0 ||
           error_add(error, "%s could not pull %s: %s", engine->name, name, result.errors);
}

bool image_get(struct image *image, struct error *error)
{
    const struct engine *engine = image->inspecting.engine;

    return is_present(image) ||
           (pull(engine, image->name, error) &&
            (is_present_now(image) ||
             error_add(error, "%s pulled %s, but does not list it", engine->name, image->name)));
}

bool image_load(const struct engine *engine, const struct recipe *recipe, const char *name,
                const char *architecture, struct error *error)
{
    int archive = memfd_create("image", MFD_CLOEXEC);
    const char *answer = NULL;

    if (image_archive_write(recipe, name, architecture, archive, error)) {
        struct engine_call call = engine_begin_upload(engine, "POST /images/load?quiet=1", archive);

        answer = engine_finish(&call, arena_format("load the image %s", name), error);
    }
    close(archive);

    /* Docker says "OK" before it has begun. */
    if (answer && strstr(answer, "\"errorDetail\""))
        return error_add(error, "%s could not load the image %s: %s", engine->name, name,
                         engine_member(answer, "error"));
    return answer != NULL;
}

bool image_make_sidecar(struct image *image, const char *architecture, struct error *error)
{
    const struct engine *engine = image->inspecting.engine;

    if (is_present(image))
        return true;
    struct recipe recipe = recipe_for_sidecar();
    int lock = locks_take_name(image->name, LOAD_WAIT_SECONDS, error); /* many sandboxes may start at once */
    bool is_made =
        lock >= 0 && (is_present_now(image) ||
                      (image_load(engine, &recipe, image->name, architecture, error) &&
                       (is_present_now(image) ||
                        error_add(error, "%s loaded %s, but does not list it", engine->name, image->name))));

    close(lock);
    return is_made;
}
