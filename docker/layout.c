#include "docker/layout.h"

#include "init/protocol.h"

#include <string.h>

const char *layout_name(const char *sandbox, const char *instance, const char *role)
{
    return arena_format("postern-%s-%.8s-%s", sandbox, instance, role);
}

const char *layout_name_of(const struct layout *layout, const char *role)
{
    return layout_name(layout->spec->identity.sandbox, layout->spec->identity.instance.text, role);
}

json_t *layout_labels_of(const struct layout *layout, const char *role)
{
    json_t *labels = json_from_entries(layout->labels);

    json_object_set_new(labels, LABEL "role", json_string(role));
    return labels;
}

struct string_list layout_hide_variables(struct string_list variables)
{
    struct string_list hidden = {0};

    variables = string_list_last_values(variables);
    for (size_t i = 0; i < variables.count; i++)
        STRING_LIST_ADD(&hidden, arena_format(VARIABLE_PREFIX "%s", variables.items[i]));
    return hidden;
}

bool layout_is_gvisor(const char *runtime)
{
    return strstr(runtime, "runsc") || strstr(runtime, "gvisor");
}

bool layout_has_gvisor(const struct layout *layout)
{
    const char *named = layout->spec->settings.runtime;

    return layout_is_gvisor(named ? named : layout->facts.default_runtime);
}
