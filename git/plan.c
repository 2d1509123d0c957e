#include "git/plan.h"

#include <stdlib.h>

#include "base/json.h"
#include "system/path.h"

#define FILE_NAME "plan.json"

static json_t *paths_to_json(struct string_list paths)
{
    json_t *list = json_array();

    for (size_t i = 0; i < paths.count; i++)
        list = json_append_or_fail(list, json_from_bytes(paths.items[i]));
    return list;
}

static struct string_list paths_from_json(const json_t *list)
{
    struct string_list paths = {0};

    for (size_t i = 0; i < json_array_size(list) / 2 * 2; i++)
        STRING_LIST_ADD(&paths, json_to_bytes(json_array_get(list, i)));
    return paths;
}

bool git_plan_save(const struct git_plan *plan, struct git_folder folder)
{
    /* clang-format off */
    json_t *object = json_pack("{si so so so so so sb so}",
        "v", GIT_PLAN_VERSION,
        "host", json_from_bytes(plan->host),
        "copy", json_from_bytes(plan->copy),
        "copy_inside", json_from_bytes(plan->copy_inside),
        "program", json_from_bytes(plan->program ? plan->program : ""),
        "work_trees", paths_to_json(plan->work_trees),
        "has_main_work_tree", plan->has_main_work_tree,
        "mounted_stores", paths_to_json(plan->mounted_stores));
    /* clang-format on */
    char *text = json_dumps(object, JSON_INDENT(2));
    bool is_saved = text && git_folder_replace(folder, FILE_NAME, NULL, git_file_of(text));

    free(text);
    json_decref(object);
    return is_saved;
}

bool git_plan_load(struct git_plan *plan, struct git_folder folder)
{
    json_t *object = json_parse(git_folder_read(folder, FILE_NAME).content, 0);
    const char *program = json_to_bytes(json_object_get(object, "program"));
    bool is_known = json_number_at(object, "v") == GIT_PLAN_VERSION;

    *plan = (struct git_plan){
        .host = json_to_bytes(json_object_get(object, "host")),
        .copy = json_to_bytes(json_object_get(object, "copy")),
        .copy_inside = json_to_bytes(json_object_get(object, "copy_inside")),
        .program = program[0] ? program : NULL,
        .work_trees = paths_from_json(json_object_get(object, "work_trees")),
        .has_main_work_tree = json_is_true(json_object_get(object, "has_main_work_tree")),
        .mounted_stores = paths_from_json(json_object_get(object, "mounted_stores")),
    };
    json_decref(object);
    return is_known && plan->host[0] == '/' && plan->copy[0] == '/';
}

bool git_plan_exists(struct git_folder folder)
{
    return git_folder_has(folder, FILE_NAME);
}

void git_plan_remove(struct git_folder folder)
{
    git_folder_commit(folder, FILE_NAME, git_file_of(NULL));
}

const char *git_plan_store(const struct git_plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->mounted_stores.count; i += 2) {
        if (strcmp(plan->mounted_stores.items[i], path) == 0)
            return plan->mounted_stores.items[i + 1];
    }
    return NULL;
}

static const char *translate(const struct git_plan *plan, const char *path, size_t from)
{
    for (size_t i = 0; i < plan->work_trees.count; i += 2) {
        const char *const *pair = &plan->work_trees.items[i];

        if (path_is_within(path, pair[from]))
            return path_moved(path, pair[from], pair[1 - from]);
    }
    return NULL;
}

const char *git_plan_path_inside(const struct git_plan *plan, const char *on_host)
{
    return translate(plan, on_host, 0);
}

const char *git_plan_path_on_host(const struct git_plan *plan, const char *inside)
{
    return translate(plan, inside, 1);
}
