#include "kubernetes/pod_json.h"

#include <string.h>

json_t *pod_json_at(const json_t *object, const char *path)
{
    for (struct slice rest = slice_of(path); object && rest.length > 0;)
        object = json_object_get(object, arena_copy(slice_cut(&rest, '.')));
    return json_is_null(object) ? NULL : unconst(object);
}

const char *pod_json_text(const json_t *object, const char *path)
{
    const char *text = json_string_value(pod_json_at(object, path));

    return text ? text : "";
}

static json_t *member_like(json_t *parent, const char *key, json_t *empty)
{
    json_t *member = json_object_get(parent, key);
    json_type type = json_typeof(empty);

    if (!member || json_is_null(member))
        return json_object_set_new(parent, key, empty) == 0 ? empty : NULL;
    json_decref(empty);
    return json_typeof(member) == type ? member : NULL;
}

json_t *pod_json_object(json_t *parent, const char *key)
{
    return member_like(parent, key, json_object());
}

json_t *pod_json_array(json_t *parent, const char *key)
{
    return member_like(parent, key, json_array());
}

json_t *pod_json_find(const json_t *list, const char *key, const char *value)
{
    json_t *item;

    POD_JSON_EACH (item, list) {
        if (strcmp(json_text(item, key), value) == 0)
            break;
    }
    return item;
}

json_t *pod_json_security(const json_t *spec, const json_t *container, const char *path)
{
    json_t *own = pod_json_at(json_object_get(container, "securityContext"), path);

    return own ? own : pod_json_at(json_object_get(spec, "securityContext"), path);
}
