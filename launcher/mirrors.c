#include "launcher/mirrors.h"

#include "base/notice.h"
#include "policy/target.h"
#include "sandbox/environment.h"
#include "system/child.h"
#include "system/path.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TIMEOUT_MS 30000
#define MIRROR_LIST_MAX MIB

static const struct question {
    const char *programs[4];
    const char *arguments[5];
} questions[] = {
    [MIRRORS_PIP] = {{"pip", "pip3"}, {"config", "list"}},
    [MIRRORS_NPM] = {{"npm"}, {"config", "list", "--json", "--no-update-notifier"}},
    [MIRRORS_APT] = {{"apt-get"}, {"indextargets", "--no-release-info", "--format", "$(REPO_URI)"}},
    [MIRRORS_CONDA] = {{"conda", "mamba", "micromamba"}, {"info", "--json"}},
};

/* The home folder, and what is above it, can be no workspace. */
static bool may_be_sandbox_writable(const char *path, const char *folder)
{
    const char *real = folder && folder[0] ? path_real(folder) : NULL;
    const char *home = path_real(environment_or("HOME", "/"));

    return real && !path_is_within(home ? home : "/", real) &&
           (path_is_within(path_tidy(path), real) ||
            (path_real(path) && path_is_within(path_real(path), real)));
}

/* An activated virtual environment in the project is the usual case. */
static struct string_list trusted_path(const char *workspace)
{
    struct string_list folders = {0};

    for (struct slice rest = slice_of(environment_or("PATH", "")); rest.length > 0;) {
        const char *folder = arena_copy(slice_cut(&rest, ':'));
        if (folder[0] == '/' && !may_be_sandbox_writable(folder, ".") &&
            !may_be_sandbox_writable(folder, workspace))
            STRING_LIST_ADD(&folders, folder);
    }
    return folders;
}

/* These would have the client load code or settings from wherever they point. */
static bool steers_a_client(const char *variable)
{
    static const char *const starts[] = {"PATH=",        "PYTHONPATH=",   "PYTHONHOME=", "PYTHONUSERBASE=",
                                         "VIRTUAL_ENV=", "NODE_OPTIONS=", "NODE_PATH="};

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (slice_starts_with(slice_of(variable), starts[i]))
            return true;
    }
    return false;
}

/* NULL if the client is missing or fails. */
static const char *run(const struct question *question, const char *workspace)
{
    const int fds[] = {CHILD_NOTHING, CHILD_CAPTURED, CHILD_CAPTURED};
    struct string_list folders = trusted_path(workspace);
    struct string_list environment = {0};
    struct string_list argv = {0};

    for (const char *const *name = question->programs; *name && argv.count == 0; name++) {
        for (size_t i = 0; i < folders.count && argv.count == 0; i++) {
            const char *path = arena_format("%s/%s", folders.items[i], *name);
            if (access(path, X_OK) == 0 && !may_be_sandbox_writable(path, ".") &&
                !may_be_sandbox_writable(path, workspace))
                STRING_LIST_ADD(&argv, path);
        }
    }
    if (argv.count == 0)
        return NULL;
    string_list_add_all(&argv, question->arguments);
    STRING_LIST_ADD(&environment, arena_format("PATH=%s", string_list_join(folders, ":")));
    for (char **variable = environ; *variable; variable++) {
        if (!steers_a_client(*variable))
            STRING_LIST_ADD(&environment, *variable);
    }
    struct child child =
        child_start(&(struct child_plan){argv, environment.items, fds, COUNT_OF(fds), .folder = "/"});
    struct child_result result = child_finish(&child, TIMEOUT_MS);
    return result.status == 0 ? result.output : NULL;
}

/* Returns the URL without its credentials, or NULL if it is not one of the web. */
static const char *add_url(struct mirrors *mirrors, struct slice text)
{
    struct url url;

    if (!target_split_url(text, &url) ||
        !(slice_equals_nocase(url.scheme, "http") || slice_equals_nocase(url.scheme, "https")))
        return NULL;
    const char *clean = arena_format("%.*s://%.*s%.*s", SLICE_ARGS(url.scheme),
                                     SLICE_ARGS(slice_tail(url.authority, '@')), SLICE_ARGS(url.rest));
    STRING_LIST_ADD(&mirrors->urls, clean);
    return clean;
}

/* Where `pip install` looks for a setting: the higher number wins. 0 is another command's section. */
static size_t rank_in_pip(struct slice section)
{
    static const char *const sections[] = {"global", "install", ":env:"};
    size_t rank = COUNT_OF(sections);

    while (rank > 0 && !slice_equals(section, sections[rank - 1]))
        rank--;
    return rank;
}

/* Lines are like global.index-url='URL', in Python's quoting. */
static void read_pip(struct mirrors *mirrors, struct slice output)
{
    const char *index = NULL;
    size_t index_rank = 0;

    while (output.length > 0) {
        struct slice value = slice_cut(&output, '\n');
        struct slice key = slice_cut(&value, '=');
        size_t rank = rank_in_pip(slice_cut(&key, '.'));
        bool is_index = slice_equals(key, "index-url");
        const char *url = NULL;
        char *words = arena_copy(value);

        for (char *escape; (escape = strstr(words, "\\n"));)
            memset(escape, ' ', 2);
        for (char *word;
             (is_index || slice_equals(key, "extra-index-url")) && (word = strsep(&words, "'\" "));) {
            const char *added = add_url(mirrors, slice_of(word));
            url = url ? url : added;
        }
        if (is_index && rank > index_rank && slice_span(value, "'\" ") < value.length) {
            index = url;
            index_rank = rank;
        }
    }
    if (index)
        STRING_LIST_ADD(&mirrors->variables, arena_format("PIP_INDEX_URL=%s", index));
}

/* apt-transport-mirror(1): each line is a URL, perhaps with a tab and more after it, or a comment. */
static void read_apt_mirror_list(struct mirrors *mirrors, struct slice written, const char *workspace)
{
    char decoded[PATH_MAX];
    struct stat status;

    if (!slice_percent_decode(written, decoded, sizeof decoded) || decoded[0] != '/')
        return;
    const char *path = path_tidy(decoded);

    if (may_be_sandbox_writable(path, ".") || may_be_sandbox_writable(path, workspace)) {
        notice("warning: apt's list of mirrors %s is left out, as a sandbox may have written it", path);
        return;
    }
    FILE *file =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) && (size_t)status.st_size <= MIRROR_LIST_MAX
            ? fopen(path, "re")
            : NULL;

    if (!file) {
        notice("warning: apt's list of mirrors %s is left out: it is not a readable file of at most 1 MiB",
               path);
        return;
    }
    char *bytes = arena_alloc((size_t)status.st_size + 1);
    struct slice rest = {bytes, fread(bytes, 1, (size_t)status.st_size, file)};

    fclose(file);
    while (rest.length > 0) {
        struct slice line = slice_trim(slice_cut(&rest, '\n'));

        add_url(mirrors, slice_first(line, slice_span_until(line, " \t#")));
    }
}

/* A source comes once for each of its indexes. */
static void read_apt(struct mirrors *mirrors, struct slice output, const char *workspace)
{
    static const char local_list[] = "mirror+file:";
    struct string_list seen = {0};

    while (output.length > 0) {
        struct slice source = slice_cut(&output, '\n');
        const char *text = arena_copy(source);

        if (string_list_has(seen, text))
            continue;
        STRING_LIST_ADD(&seen, text);
        if (slice_starts_with(source, local_list))
            read_apt_mirror_list(mirrors, slice_after(source, strlen(local_list)), workspace);
        else if (slice_starts_with(source, "mirror"))
            notice("warning: one of apt's lists of mirrors is on the web, and is not fetched: allow its host "
                   "and its mirrors yourself");
        else
            add_url(mirrors, source);
    }
}

static void read_npm(struct mirrors *mirrors, json_t *settings)
{
    const char *key;
    json_t *value;

    json_object_foreach (settings, key, value) {
        const char *url = slice_equals(slice_tail(slice_of(key), ':'), "registry")
                              ? add_url(mirrors, slice_of(json_text(settings, key)))
                              : NULL;
        if (url && strcmp(key, "registry") == 0)
            STRING_LIST_ADD(&mirrors->variables, arena_format("NPM_CONFIG_REGISTRY=%s", url));
    }
}

struct mirrors mirrors_ask(enum mirror_client client, const char *workspace)
{
    const char *output = client == MIRRORS_NONE ? NULL : run(&questions[client], workspace);
    struct mirrors mirrors = {questions[client].programs[0], .has_answered = output != NULL};
    struct slice text = slice_of(output ? output : "");
    json_t *settings = json_loadb(text.data, text.length, 0, NULL);
    struct string_list channels = json_to_strings(json_object_get(settings, "channels"));

    if (client == MIRRORS_PIP)
        read_pip(&mirrors, text);
    if (client == MIRRORS_NPM)
        read_npm(&mirrors, settings);
    if (client == MIRRORS_APT)
        read_apt(&mirrors, text, workspace);
    for (size_t i = 0; client == MIRRORS_CONDA && i < channels.count; i++)
        add_url(&mirrors, slice_of(channels.items[i]));
    json_decref(settings);
    return mirrors;
}
