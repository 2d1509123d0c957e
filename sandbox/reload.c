#include "sandbox/reload.h"

#include "program/message.h"
#include "sandbox/control.h"
#include "sandbox/state.h"
#include "system/path.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool replace_content(int file, json_t *content)
{
    char *text = json_dumps(content, JSON_COMPACT);
    bool is_done =
        text && ftruncate(file, 0) == 0 && pwrite(file, text, strlen(text), 0) == (ssize_t)strlen(text);

    free(text);
    json_decref(content);
    return is_done;
}

/* The caller frees it. NULL on failure. */
static char *read_content(int file)
{
    off_t size = lseek(file, 0, SEEK_END);
    char *text = size > 0 ? calloc(1, (size_t)size + 1) : NULL;

    if (text && pread(file, text, (size_t)size, 0) == size)
        return text;
    free(text);
    return NULL;
}

json_t *reloading_ask(const json_t *record, const struct policy *policy, const char *path)
{
    int file = memfd_create("policy", MFD_CLOEXEC);
    json_t *request = channel_policy(policy);
    const char *folder = path && path[0] != '/' ? path_real(".") : "";

    if (path && (!folder || json_object_set_new(request, "path", json_sprintf("%s/%s", folder, path)) != 0)) {
        message("the path of the policy file must be UTF-8, from a folder that exists");
        json_decref(request);
        return NULL;
    }
    enum control_answer answer =
        replace_content(file, request) ? control_ask(record, CONTROL_RELOAD, file) : CONTROL_FAILED;
    char *text = read_content(file);
    json_t *result = json_loads(text ? text : "", 0, NULL);

    free(text);
    close(file);
    if (answer == CONTROL_DONE)
        return result;
    if (json_text(result, "error")[0])
        message("nothing is reloaded: %s", json_text(result, "error"));
    else
        message("the sidecar has not confirmed the new policy: `postern audit --sandbox %s` shows a reload "
                "if it has it",
                json_text(record, "name"));
    json_decref(result);
    return NULL;
}

static const char *find_obstacle(const struct spec *spec, const struct policy *fresh, const char *path)
{
    if (spec->policy.mode == POLICY_OPEN || fresh->mode == POLICY_OPEN)
        return "mode: open has another network, so it takes `postern up --replace`";
    if (spec->image && (strcmp(fresh->proxy_image, spec->policy.proxy_image) != 0 ||
                        fresh->limits.memory_mib > spec->sidecar_memory_mib))
        return "another proxy_image, or more memory_mib, needs a new container, so it takes `postern up "
               "--replace`";
    if (path[0] && mounts_expose(&spec->mounts, path))
        return "the sandbox can write that file, and may have: check it, and keep it outside the sandbox's "
               "mounts";
    return NULL;
}

static json_t *swap(struct sandbox *sandbox, struct policy *fresh)
{
    struct spec *spec = sandbox->spec;
    struct policy old = spec->policy;

    if (!sidecar_link_reload(&sandbox->sidecar, fresh))
        return json_pack("{ss}", "error", "the sidecar does not listen, so the sandbox is cut off");
    spec->policy = *fresh;
    *fresh = old;
    spec_add_policy_parts(spec);
    json_object_set(sandbox->record, "parts", spec->parts);
    json_object_set_new(sandbox->record, "digest", json_string(spec_digest(spec)));
    json_object_set_new(sandbox->record, "mode", json_string(policy_mode_words[spec->policy.mode]));
    json_object_set_new(sandbox->record, "learning", json_boolean(policy_learns(&spec->policy)));
    state_save(sandbox->record);
    return json_pack("{so so sb}", "before", channel_network_block(&old), "after",
                     channel_network_block(&spec->policy), "has_new_credentials",
                     strcmp(old.upstream.authorization, spec->policy.upstream.authorization) != 0);
}

bool reloading_serve(struct sandbox *sandbox, int file, const char *lost_guard)
{
    const struct spec *spec = sandbox->spec;
    char *text = read_content(file);
    json_t *request = json_loads(text ? text : "", 0, NULL);
    const char *obstacle = "the policy is too large, or is of another version of Postern";
    struct policy fresh = {0};

    if (lost_guard)
        obstacle =
            "a file that is read-only in the sandbox was replaced on the host, which ends the sandbox. "
            "Keep the policy file outside its mounts";
    else if (text && request && channel_read_policy(slice_of(text), request, &fresh) &&
             (!spec->gateway || gateway_endpoint_shield(spec->gateway, &fresh)))
        obstacle = find_obstacle(spec, &fresh, json_text(request, "path"));
    fresh.synthetic_dns |= spec->needs_synthetic_dns;
    json_t *result = obstacle ? json_pack("{ss}", "error", obstacle) : swap(sandbox, &fresh);
    bool is_swapped = json_object_get(result, "after") != NULL;

    replace_content(file, result);
    policy_free(&fresh);
    json_decref(request);
    free(text);
    return is_swapped;
}
