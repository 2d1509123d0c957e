#include "launcher/surroundings/git_settings.h"

#include "git/config.h"
#include "git/config_keys.h"
#include "git/layout.h"
#include "init/protocol.h"
#include "launcher/host_programs.h"
#include "sandbox/environment.h"
#include "system/file.h"
#include "system/path.h"

#include <unistd.h>

/* Git passes over one that is missing. */
#define INCLUDES "[include]\n\tpath = /etc/gitconfig\n\tpath = " SUPPLIED_FOLDER "/gitcredentials\n"

static void add(json_t *settings, const char *key, const char *value)
{
    if (!json_object_get(settings, key))
        json_object_set_new_nocheck(settings, key, json_array());
    json_array_append_new(json_object_get(settings, key), json_string_nocheck(value));
}

static const char *in_home(const char *name)
{
    return arena_format("%s/%s", environment_or("HOME", ""), name);
}

static const char *in_config_home(const char *name)
{
    const char *folder = environment_or("XDG_CONFIG_HOME", "");

    return arena_format("%s/git/%s", folder[0] ? folder : in_home(".config"), name);
}

/* Git itself follows the includes, which can depend on the checkout. Each line is SCOPE, a tab, and
 * KEY=VALUE. */
static struct slice list_own_settings(const struct spec *spec)
{
    bool has_any = getenv("GIT_CONFIG_GLOBAL") || access(in_home(".gitconfig"), F_OK) == 0 ||
                   access(in_config_home("config"), F_OK) == 0;
    const char *folder = has_any ? git_layout_around(spec->workspace).folder : NULL;
    struct string_list argv = {0};

    STRING_LIST_ADD(&argv, has_any ? host_programs_find("git", spec->workspace) : NULL);
    if (argv.count == 0)
        return slice_of("");
    if (folder)
        STRING_LIST_ADD(&argv, "--git-dir", folder);
    STRING_LIST_ADD(&argv, "config", "--list", "--show-scope");
    return slice_of(host_programs_run(argv, spec->workspace).output);
}

/* Returns the path of the user's own list of files to ignore. */
static const char *add_personal(const struct spec *spec, json_t *settings)
{
    const char *excludes = in_config_home("ignore");

    /* The repository's own settings come last, and a sandbox may have put line breaks in those. */
    for (struct slice rest = list_own_settings(spec);
         rest.length > 0 && !slice_starts_with(rest, "local\t");) {
        struct slice value = slice_cut(&rest, '\n');

        slice_cut(&value, '\t');

        bool has_value = slice_has(value, '=');
        const char *key = arena_copy(slice_cut(&value, '='));
        if (git_config_keys_is_personal(key))
            add(settings, key, has_value ? arena_copy(value) : "true");
        else if (strcmp(key, "core.excludesfile") == 0)
            excludes = slice_starts_with(value, "~/") ? in_home(arena_copy(slice_after(value, 2)))
                                                      : arena_copy(value);
    }
    return excludes;
}

static void add_identity_variables(struct spec *spec)
{
    static const char *const names[] = {"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME",
                                        "GIT_COMMITTER_EMAIL"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (getenv(names[i]))
            STRING_LIST_ADD(&spec->implied_variables, arena_format("%s=%s", names[i], getenv(names[i])));
    }
}

static const char *as_pattern(const char *path)
{
    char *pattern = arena_alloc(2 * strlen(path) + 1);

    for (char *end = pattern; *path; path++) {
        if (strchr("\\*?[ ", *path))
            *end++ = '\\';
        *end++ = (char)(*path == '\n' ? '?' : *path);
    }
    return pattern;
}

static void add_excludes(struct spec *spec, const char *own_path, struct string_list hidden, json_t *settings)
{
    struct string_list lines = {0};

    if (own_path && !host_programs_distrust(own_path, spec->workspace))
        STRING_LIST_ADD(&lines, file_read(own_path, MIB).data);
    for (size_t i = 0; i < hidden.count; i++) {
        const char *top = git_layout_around(path_parent(hidden.items[i])).top;

        if (top)
            STRING_LIST_ADD(&lines, as_pattern(path_moved(hidden.items[i], top, "/")));
    }
    if (lines.count == 0)
        return;
    supplied_add(&spec->supplied, "gitignore", slice_of(arena_format("%s\n", string_list_join(lines, "\n"))));
    add(settings, "core.excludesfile", SUPPLIED_FOLDER "/gitignore");
}

static bool has_ssh_to(const struct spec *spec, const char *host)
{
    for (size_t i = 0; i < spec->policy.services.count; i++) {
        const struct service *service = &spec->policy.services.items[i];

        if (service->protocol == PROTOCOL_OTHER && strcmp(service->host.text, host) == 0)
            return true;
    }
    return false;
}

/* Git sends the placeholder as a password, and the sidecar swaps it. Only Bitbucket minds the user's name. */
static void add_secret(const struct spec *spec, const struct secret *secret, json_t *settings,
                       json_t *credentials)
{
    for (size_t i = 0; i < secret->hosts.count; i++) {
        const char *host = secret->hosts.entries[i]->text;
        const char *instead = arena_format("url.https://%s/.insteadof", host);

        add(credentials, arena_format("credential.https://%s.helper", host),
            arena_format("!f() { [ \"$1\" != get ] || printf 'username=%s\\npassword=%%s\\n' \"$%s\"; }; f",
                         strcmp(host, "bitbucket.org") == 0 ? "x-token-auth" : "x-access-token",
                         secret->name));
        if (host[0] != '*' && !has_ssh_to(spec, host) && !json_object_get(settings, instead)) {
            add(settings, instead, arena_format("git@%s:", host));
            add(settings, instead, arena_format("ssh://git@%s/", host));
        }
    }
}

/* In a file of their own, for a profile whose agent turns git's system config off. */
static void add_secrets(struct spec *spec, json_t *settings)
{
    json_t *credentials = json_object();

    for (size_t i = 0; i < spec->policy.secrets.count; i++)
        add_secret(spec, &spec->policy.secrets.items[i], settings, credentials);
    if (json_object_size(credentials) > 0)
        supplied_add(&spec->supplied, "gitcredentials", slice_of(git_config_edit(slice_of(""), credentials)));
    json_decref(credentials);
}

void git_settings_supply(struct spec *spec, struct string_list hidden)
{
    const char *excludes = NULL;

    if (!spec->supplied.folder)
        return;

    json_t *settings = json_object();
    if (!spec->has_private_workspace) {
        excludes = add_personal(spec, settings);
        add_identity_variables(spec);
    }
    add_excludes(spec, excludes, hidden, settings);
    add_secrets(spec, settings);
    if (spec->git_plan_count > 0) /* only an index in one file can be checked */
        add(settings, "core.splitindex", "false");
    if (spec->git_plan_count > 0 && spec->settings.user)
        add(settings, "safe.directory", "*");
    if (json_object_size(settings) > 0 || spec->policy.secrets.count > 0) {
        supplied_add(&spec->supplied, "gitconfig", slice_of(git_config_edit(slice_of(INCLUDES), settings)));
        STRING_LIST_ADD(&spec->implied_variables, "GIT_CONFIG_SYSTEM=" SUPPLIED_FOLDER "/gitconfig");
    }
    json_decref(settings);
}
