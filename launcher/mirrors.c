#include "launcher/mirrors.h"

#include "base/json.h"
#include "base/notice.h"
#include "launcher/host_programs.h"
#include "policy/target.h"
#include "system/file.h"
#include "system/path.h"

#include <limits.h>
#include <string.h>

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

/* NULL if the client is missing or fails. */
static const char *run(const struct question *question, const char *workspace)
{
    struct string_list argv = {0};

    for (const char *const *name = question->programs; *name && argv.count == 0; name++)
        STRING_LIST_ADD(&argv, host_programs_find(*name, workspace));
    if (argv.count == 0)
        return NULL;
    string_list_add_all(&argv, question->arguments);

    struct child_result result = host_programs_run(argv, workspace);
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

    if (!slice_percent_decode(written, decoded, sizeof decoded) || decoded[0] != '/')
        return;
    const char *path = path_tidy(decoded);

    if (host_programs_distrust(path, workspace)) {
        notice("warning: apt's list of mirrors %s is left out, as a sandbox may have written it", path);
        return;
    }
    struct slice rest = file_read(path, MIRROR_LIST_MAX);
    if (!rest.data) {
        notice("warning: apt's list of mirrors %s is left out: it is not a readable file of at most 1 MiB",
               path);
        return;
    }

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
