#include "launcher/presets.h"

#include "launcher/mirrors.h"

#include <string.h>

/*
 * Shared storage, where anyone can own a bucket, is left out. So many use mirrors for the last three that
 * only their clients can say.
 */
static const struct recipe {
    const char *name;
    const char *rules[7];
    enum mirror_client client;
    bool accepts_uploads;
    struct preset_extra extras[PRESET_EXTRAS_MAX];
} recipes[] = {
    {"python", {"pypi.org", "files.pythonhosted.org"}, MIRRORS_PIP},
    {"rust", {"index.crates.io", "static.crates.io", "crates.io", "static.rust-lang.org"}},
    {"go",
     {"proxy.golang.org", "sum.golang.org"},
     .extras = {{"storage.googleapis.com",
                 "large modules; anyone can own a bucket there, and upload to it"}}},
    {"java",
     {"repo.maven.apache.org", "repo1.maven.org", "services.gradle.org", "plugins.gradle.org",
      "plugins-artifacts.gradle.org"},
     .extras = {{"github.com", "./gradlew fetches Gradle there; it accepts uploads"},
                {"release-assets.githubusercontent.com", "./gradlew; anyone can publish files there"}}},
    {"ruby", {"rubygems.org", "index.rubygems.org"}},
    {"github",
     {"github.com", "api.github.com", "codeload.github.com", "raw.githubusercontent.com",
      "objects.githubusercontent.com", "release-assets.githubusercontent.com"},
     .accepts_uploads = true,
     .extras = {{"github-cloud.githubusercontent.com", "git LFS; anyone can publish files there"}}},
    {"huggingface", {"huggingface.co", "hf.co", "*.hf.co"}, .accepts_uploads = true},
    {"node", .client = MIRRORS_NPM, .extras = {{"nodejs.org", "the headers that node-gyp builds with"}}},
    {"apt", .client = MIRRORS_APT},
    {"conda", .client = MIRRORS_CONDA},
};

static const struct recipe *find_recipe(struct slice name, struct error *error)
{
    const char *names[COUNT_OF(recipes) + 1] = {0};

    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        names[i] = recipes[i].name;
        if (slice_equals_nocase(name, recipes[i].name))
            return &recipes[i];
    }
    error_add(error, "there is no preset \"%.*s\": there are %s", EXCERPT(name),
              string_list_join((struct string_list){names, COUNT_OF(recipes)}, ", "));
    return NULL;
}

static void add_once(struct string_list *list, const char *text)
{
    if (!string_list_has(*list, text))
        STRING_LIST_ADD(list, text);
}

static void add_mirror(struct preset *preset, const char *text)
{
    struct target target;
    struct url url;

    if (!target_split_url(slice_of(text), &url))
        return;
    bool is_https = slice_equals_nocase(url.scheme, "https");
    if (target_parse_unicode(url.authority, is_https ? PORT_HTTPS : PORT_HTTP, &target).reason)
        return;
    if (!target.is_literal && service_usual_protocol(target.port) != PROTOCOL_OTHER)
        add_once(&preset->rules, arena_copy(hostname_slice(&target.host)));
    add_once(&preset->mirrors, arena_format("%s://%s:%u", is_https ? "https" : "http",
                                            target_host_text(&target).text, target.port));
}

static bool expand(const struct recipe *recipe, const char *workspace, struct preset *preset,
                   struct error *error)
{
    struct mirrors mirrors = mirrors_ask(recipe->client, workspace);

    *preset = (struct preset){recipe->name, recipe->accepts_uploads, .variables = mirrors.variables,
                              .extras = recipe->extras};
    string_list_add_all(&preset->rules, recipe->rules);
    for (size_t i = 0; i < mirrors.urls.count; i++)
        add_mirror(preset, mirrors.urls.items[i]);
    if (preset->rules.count > 0 || preset->mirrors.count > 0)
        return true;
    return error_add(
        error, "the preset %s takes its names from your own %s, which %s: name the registry yourself",
        recipe->name, mirrors.client,
        mirrors.has_answered ? "has none on the web" : "is not installed outside the workspace, or fails");
}

bool presets_expand(struct string_list lists, const char *workspace, struct presets *presets,
                    struct error *error)
{
    bool is_taken[COUNT_OF(recipes)] = {0};

    *presets = (struct presets){arena_alloc(COUNT_OF(recipes) * sizeof *presets->items)};
    for (size_t i = 0; i < lists.count; i++) {
        struct slice rest = slice_of(lists.items[i]);
        do {
            const struct recipe *recipe = find_recipe(slice_trim(slice_cut(&rest, ',')), error);
            if (!recipe || (!is_taken[recipe - recipes] &&
                            !expand(recipe, workspace, &presets->items[presets->count++], error)))
                return false;
            is_taken[recipe - recipes] = true;
        } while (rest.length > 0);
    }
    return true;
}

bool presets_apply(struct string_list lists, const char *workspace, struct policy *policy,
                   struct string_list *variables, struct error *error)
{
    struct problems *problems = lists.count > 0 ? arena_alloc(sizeof *problems) : NULL;
    struct presets presets;

    if (!presets_expand(lists, workspace, &presets, error))
        return false;
    for (const struct preset *preset = presets.items; preset < presets.items + presets.count; preset++) {
        for (size_t i = 0; i < preset->rules.count; i++)
            policy_add_rule(policy, &policy->allow, slice_of(preset->rules.items[i]), problems,
                            (struct place){0});
        string_list_add_all(variables, preset->variables.items);
    }
    if (problems && problems->count > 0)
        return error_add_from(error, "--preset", "%s", problems->kept[0].text);
    return true;
}
