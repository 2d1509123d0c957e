#include "git/sync/pass.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/arena.h"
#include "git/objects.h"

#define SETTLE_MS 100

void git_pass_note(struct git_pass *pass, const char *format, ...)
{
    char text[KIB];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_object_set_new(pass->notes,
                        json_object_size(pass->notes) < GIT_PASS_NOTES_MAX
                            ? arena_printable(text)
                            : "there is more than this list has room for",
                        json_true());
}

const char *git_pair_name(const struct git_pair *pair, const char *file)
{
    return arena_format(".git%s", git_folder_in(pair->host, file).path);
}

const char *git_pair_section(const struct git_pair *pair, const char *topic)
{
    return arena_format("%s/:%s", pair->host.path, topic);
}

bool git_pair_is_intact(const struct git_pair *pair)
{
    static const char *const needed[] = {GIT_PASS_MARK, "HEAD", "config", "objects", "refs"};

    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        if (!git_folder_has(pair->repository->inside, needed[i]))
            return false;
    }
    return true;
}

bool git_pair_means_removals(const struct git_pair *pair)
{
    if (!pair->pass->has_settled && !pair->pass->is_last)
        poll(NULL, 0, SETTLE_MS);
    pair->pass->has_settled = true;
    return git_pair_is_intact(pair);
}

bool git_pair_export_objects(const struct git_pair *pair)
{
    const struct git_pair *repository = pair->repository;

    if (git_objects_copy(repository->inside, repository->host) &&
        git_objects_copy_large(repository->inside, repository->host))
        return true;
    pair->pass->should_repeat = pair->pass->is_incomplete = true;
    return false;
}

static bool is_mounted(const struct git_pair *repository, const char *store)
{
    return git_plan_store(repository->pass->plan, git_folder_in(repository->host, store).path) != NULL;
}

/* Only a store that the host has made since the start has no mount. */
bool git_pair_import_objects(const struct git_pair *pair)
{
    const struct git_pair *repository = pair->repository;

    if ((is_mounted(repository, "objects") || git_objects_copy(repository->host, repository->inside)) &&
        (is_mounted(repository, "lfs/objects") ||
         git_objects_copy_large(repository->host, repository->inside)))
        return true;
    pair->pass->should_repeat = true;
    return false;
}
