#include "docker/image.h"

#include "base/json.h"
#include "base/notice.h"
#include "channel/channel.h"
#include "docker/recipe.h"
#include "init/protocol.h"
#include "system/locks.h"

#include <string.h>
#include <unistd.h>

#define PULL_TIMEOUT_MS (2 * 3600 * 1000)
#define IMPORT_WAIT_SECONDS 300

struct image image_look_up(const struct engine *engine, const char *name)
{
    struct string_list command = ENGINE_COMMAND("image", "inspect", "--format", "{{json .}}", name);

    return (struct image){.engine = engine, .name = name, .inspecting = engine_start(engine, command)};
}

const char *image_own_name(const char *programs)
{
    return arena_format("postern-sidecar:%.16s", programs + strlen("sha256:"));
}

static bool is_present(struct image *image)
{
    json_t *facts = json_loads(child_finish(&image->inspecting, ENGINE_TIMEOUT_MS).output, 0, NULL);
    const json_t *config = json_object_get(facts, "Config");

    image->id = arena_copy(slice_of(json_text(facts, "Id")));
    image->command = json_to_strings(json_object_get(config, "Entrypoint"));
    string_list_add_all(&image->command, json_to_strings(json_object_get(config, "Cmd")).items);
    const json_t *labels = json_object_get(config, "Labels");
    image->is_sidecar = strtol(json_text(labels, LABEL "channel"), NULL, 10) == CHANNEL_VERSION;
    image->has_our_init = strtol(json_text(labels, LABEL "init"), NULL, 10) == INIT_PROTOCOL_VERSION;
    json_decref(facts);
    return image->id[0] != '\0';
}

static bool is_present_now(struct image *image)
{
    *image = image_look_up(image->engine, image->name);
    return is_present(image);
}

bool image_get(struct image *image, struct error *error)
{
    const int fds[] = {CHILD_NOTHING, STDERR_FILENO, CHILD_CAPTURED};

    if (is_present(image))
        return true;
    notice("pulling %s", image->name);
    struct child_plan plan = {.argv = ENGINE_COMMAND("pull", image->name),
                              .fds = fds,
                              .fd_count = COUNT_OF(fds),
                              .shares_terminal = true};
    struct child pull = engine_spawn(image->engine, plan, (struct string_list){0});
    if (!engine_finish_within(&pull, PULL_TIMEOUT_MS, arena_format("pull %s", image->name), error))
        return false;
    if (!is_present_now(image))
        error_add(error, "Docker pulled %s, but does not list it", image->name);
    return image->id[0] != '\0';
}

bool image_make_sidecar(struct image *image, struct error *error)
{
    if (is_present(image))
        return true;
    struct recipe recipe = recipe_for_sidecar();
    int lock = locks_take_name(image->name, IMPORT_WAIT_SECONDS,
                               error); /* many sandboxes may start at once, and one image will do */
    bool is_made =
        lock >= 0 && (is_present_now(image) ||
                      (recipe_import(&recipe, image->engine, image->name, error) && is_present_now(image)));

    close(lock);
    return is_made;
}
