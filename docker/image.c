#include "docker/image.h"

#include "channel/channel.h"
#include "docker/recipe.h"
#include "program/message.h"
#include "sandbox/state.h"

#include <string.h>
#include <unistd.h>

struct image image_look_up(const char *name)
{
    struct string_list argv = ENGINE_COMMAND("image", "inspect", "--format", "{{json .}}", name);

    return (struct image){.name = name, .inspecting = engine_start(argv, (struct string_list){0})};
}

const char *image_own_name(const char *programs)
{
    return arena_format("postern-sidecar:%.16s", programs + strlen("sha256:"));
}

static void add_strings(struct string_list *words, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_is_string(json_array_get(list, i)))
            STRING_LIST_ADD(words, arena_string(json_string_value(json_array_get(list, i))));
    }
}

static bool is_present(struct image *image)
{
    json_t *facts = json_loads(child_finish(&image->inspecting).output, 0, NULL);
    const json_t *config = json_object_get(facts, "Config");

    image->id = arena_copy(slice_of(json_text(facts, "Id")));
    add_strings(&image->command, json_object_get(config, "Entrypoint"));
    add_strings(&image->command, json_object_get(config, "Cmd"));
    image->is_sidecar =
        strtol(json_text(json_object_get(config, "Labels"), LABEL "channel"), NULL, 10) == CHANNEL_VERSION;
    json_decref(facts);
    return image->id[0] != '\0';
}

static bool is_present_now(struct image *image)
{
    *image = image_look_up(image->name);
    return is_present(image);
}

bool image_get(struct image *image)
{
    const int fds[] = {CHILD_NOTHING, STDERR_FILENO, CHILD_CAPTURED};

    if (is_present(image))
        return true;
    message("pulling %s", image->name);
    struct child pull = child_start(&(struct child_plan){ENGINE_COMMAND("pull", image->name),
                                                         engine_environment((struct string_list){0}), fds,
                                                         COUNT_OF(fds), .shares_terminal = true});
    if (!engine_finish(&pull, arena_format("pull %s", image->name)))
        return false;
    if (!is_present_now(image))
        message("Docker pulled %s, but does not list it", image->name);
    return image->id[0] != '\0';
}

bool image_make_sidecar(struct image *image)
{
    if (is_present(image))
        return true;
    struct recipe recipe = recipe_for_sidecar();
    int lock = state_lock_name(image->name); /* many sandboxes may start at once, and one image will do */
    bool is_made = lock >= 0 &&
                   (is_present_now(image) || (recipe_import(&recipe, image->name) && is_present_now(image)));

    close(lock);
    return is_made;
}
