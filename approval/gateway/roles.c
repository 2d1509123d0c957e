#include "approval/gateway/roles.h"

static const char *const words[] = {"launcher", "owner", "viewer", "approver", "admin"};

unsigned roles_named(struct slice word)
{
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (slice_equals(word, words[i]))
            return 1U << i;
    }
    return 0;
}

json_t *roles_to_json(unsigned roles)
{
    json_t *list = json_array();

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (roles & 1U << i)
            json_array_append_new(list, json_string(words[i]));
    }
    return list;
}

bool roles_is_user_name(struct slice name)
{
    return name.length > 0 && name.length <= USER_NAME_MAX &&
           slice_span(name, ASCII_ALPHANUMERICS "._-@+") == name.length && slice_span(name, ".-") == 0 &&
           !slice_equals_nocase(name, OPERATOR_NAME);
}
