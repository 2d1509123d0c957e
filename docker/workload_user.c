#include "docker/workload_user.h"

#include <string.h>
#include <unistd.h>

static struct user_ids parse(const char *text)
{
    char *rest;
    unsigned uid = (unsigned)strtoul(text, &rest, 10);

    return (struct user_ids){uid, (unsigned)strtoul(rest + 1, NULL, 10)};
}

/* A rootless engine maps the operator to root, and every other user to an id whose files the operator cannot
 * change. */
struct workload_user workload_user_choose(const struct spec *spec, const struct engine_facts *facts)
{
    const char *named = spec->settings.user;
    struct user_ids own = {getuid(), getgid()};
    struct user_ids root = {0, 0};
    struct workload_user user = {.operator= facts->is_rootless ? root : own,
                                 .has_root_capabilities = named && strcmp(named, "root") == 0};

    user.ids = !named ? own : user.has_root_capabilities ? root : parse(named);
    if (facts->is_rootless && user.ids.uid == own.uid)
        user.ids = root;
    return user;
}

const char *workload_user_format(struct user_ids ids)
{
    return arena_format("%u:%u", ids.uid, ids.gid);
}
