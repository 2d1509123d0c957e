#include "launcher/profiles.h"

#include "base/spelling.h"
#include "config/document.h"
#include "sandbox/environment.h"
#include "sandbox/state.h"
#include "system/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#define SUFFIX ".yaml"

EMBED(profile_claude, "claude.yaml");
EMBED(profile_codex, "codex.yaml");
EMBED(profile_gemini, "gemini.yaml");
EMBED(profile_opencode, "opencode.yaml");

static const struct {
    const char *name;
    const char *text;
} built_in[] = {{"claude", profile_claude},
                {"codex", profile_codex},
                {"gemini", profile_gemini},
                {"opencode", profile_opencode}};

const char *profiles_folder(void)
{
    const char *settings = environment_or("XDG_CONFIG_HOME", "");

    return settings[0] == '/' ? arena_format("%s/postern/agents", settings)
                              : arena_format("%s/.config/postern/agents", environment_or("HOME", ""));
}

struct string_list profiles_names(void)
{
    struct string_list names = {0};
    DIR *folder = opendir(profiles_folder());

    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        STRING_LIST_ADD(&names, built_in[i].name);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *suffix = strrchr(entry->d_name, '.');

        if (suffix && entry->d_name[0] != '.' && strcmp(suffix, SUFFIX) == 0)
            string_list_add_once(&names,
                                 arena_copy((struct slice){entry->d_name, (size_t)(suffix - entry->d_name)}));
    }
    if (folder)
        closedir(folder);
    return string_list_sorted(names);
}

/* A link to nothing counts too: the built-in profile must not silently stand in for it. */
const char *profiles_own_file(const char *name)
{
    const char *path = arena_format("%s/%s" SUFFIX, profiles_folder(), name);

    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ? path : NULL;
}

static const char *built_in_text(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(built_in); i++) {
        if (strcmp(name, built_in[i].name) == 0)
            return built_in[i].text;
    }
    error_add(error, "there is no profile named %s: did you mean %s? One of your own would be %s/%s" SUFFIX,
              name, spelling_nearest(slice_of(name), profiles_names().items), profiles_folder(), name);
    return NULL;
}

const char *profiles_text(const char *name, struct error *error)
{
    if (!state_check_name(name, "a profile's name", error))
        return NULL;
    const char *own = profiles_own_file(name);
    const char *text = own ? file_read(own, DOCUMENT_SIZE_MAX).data : built_in_text(name, error);
    if (own && !text)
        error_add(error, "cannot read %s, or it is not a policy file", own);
    return text;
}

bool profiles_choose(const char *name, struct policy_source *source, struct error *error)
{
    const char *text = profiles_text(name, error);
    struct string_list files = {0};

    if (!text)
        return false;
    if (!profiles_own_file(name)) {
        source->profile_name = arena_format("profile %s", name);
        source->profile_text = text;
        return true;
    }
    STRING_LIST_ADD(&files, profiles_own_file(name));
    string_list_add_all(&files, policy_source_files(source).items);
    source->files = files;
    return true;
}
