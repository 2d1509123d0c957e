#include "cli/gateway/served_base.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/notice.h"
#include "base/sha256.h"
#include "config/base_policy.h"

static struct {
    const char *path;
    struct stat status; /* of the file, when it was last read */
    json_t *text;       /* NULL while it cannot be used */
    struct base_policy policy;
    struct digest digest;
    struct error_text failure;
} served;

void served_base_close(void)
{
    if (served.text)
        base_policy_free(&served.policy);
    json_decref(served.text);
    served.text = NULL;
}

static bool load(struct error *error)
{
    struct slice text;

    served_base_close();
    if (!base_policy_read_file(served.path, &text, error))
        return false;
    if (!text.data)
        return error_add(error, "there is no file %s", served.path);
    json_t *unicode = slice_has(text, '\0') ? NULL : json_stringn(text.data, text.length);

    if (!unicode)
        return error_add(error, "%s is not in UTF-8: save it as that", served.path);
    if (base_policy_parse(served.path, text, &served.policy, error))
        served.text = json_incref(unicode);
    served.digest = sha256_of(text);
    json_decref(unicode);
    return served.text != NULL;
}

/* Also notes the file's present state. */
static bool has_changed(void)
{
    struct stat before = served.status;

    if (stat(served.path, &served.status) != 0)
        served.status = (struct stat){0};
    return before.st_ino != served.status.st_ino || before.st_size != served.status.st_size ||
           before.st_ctim.tv_sec != served.status.st_ctim.tv_sec ||
           before.st_ctim.tv_nsec != served.status.st_ctim.tv_nsec;
}

bool served_base_open(const char *path, struct error *error)
{
    served.path = path;
    has_changed();
    return load(error);
}

struct gateway_base served_base_read(void)
{
    if (has_changed()) {
        struct arena_mark mark = arena_mark();
        struct error error = {0};

        if (!load(&error)) {
            served.failure = error_cause(&error);
            notice("nothing starts or is granted while the base policy cannot be used: %s",
                   served.failure.text);
        }
        error_clear(&error);
        arena_release(mark);
    }
    if (!served.text)
        return (struct gateway_base){.failure = served.failure.text};
    return (struct gateway_base){json_string_value(served.text), NULL, served.digest.text,
                                 &served.policy.rules, served.policy.temporary_grant_ttl};
}
