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
    const char *reading_posts[3]; /* what its clients send by POST although they only read */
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
    {"huggingface",
     {"huggingface.co", "hf.co", "*.hf.co"},
     .accepts_uploads = true,
     .reading_posts = {"POST /api/*/*/*/paths-info/*"}},
    {"node", .client = MIRRORS_NPM,
     .reading_posts = {"POST /**/-/npm/v1/security/advisories/bulk",
                       "POST /**/-/npm/v1/security/audits/quick"},
     .extras = {{"nodejs.org", "the headers that node-gyp builds with"}}},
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
    error_add(error, "there is no preset \"%.*s\": there are %s, and each with :read after it", EXCERPT(name),
              string_list_join((struct string_list){names, COUNT_OF(recipes)}, ", "));
    return NULL;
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
        string_list_add_once(&preset->rules, arena_copy(hostname_slice(&target.host)));
    string_list_add_once(&preset->mirrors, arena_format("%s://%s:%u", is_https ? "https" : "http",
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

/* A mirror on another port needs a service, and must stay read-only with that. */
static bool make_read_only(const struct recipe *recipe, struct preset *preset, struct error *error)
{
    for (size_t i = 0; i < preset->mirrors.count; i++) {
        struct target target;

        if (target_parse(slice_tail(slice_of(preset->mirrors.items[i]), '/'), 0, &target).reason ||
            target.is_literal)
            return error_add(error, "%s:read needs a host name, and the mirror is %s", recipe->name,
                             preset->mirrors.items[i]);
        string_list_add_once(&preset->rules, arena_copy(hostname_slice(&target.host)));
    }
    preset->accepts_uploads = false;
    STRING_LIST_ADD(&preset->requests, "read");
    string_list_add_all(&preset->requests, recipe->reading_posts);
    return true;
}

static bool add_preset(struct slice text, const char *workspace, struct presets *presets, struct error *error)
{
    bool is_read_only = slice_has(text, ':') && slice_equals_nocase(slice_tail(text, ':'), "read");
    const struct recipe *recipe =
        find_recipe(slice_first(text, text.length - (is_read_only ? strlen(":read") : 0)), error);

    if (!recipe)
        return false;
    for (const struct preset *taken = presets->items; taken < presets->items + presets->count; taken++) {
        if (taken->name == recipe->name)
            return (taken->requests.count > 0) == is_read_only ||
                   error_add(error, "choose one of the presets %s and %s:read", recipe->name, recipe->name);
    }

    struct preset *preset = &presets->items[presets->count++];
    return expand(recipe, workspace, preset, error) &&
           (!is_read_only || make_read_only(recipe, preset, error));
}

bool presets_expand(struct string_list lists, const char *workspace, struct presets *presets,
                    struct error *error)
{
    *presets = (struct presets){arena_alloc(COUNT_OF(recipes) * sizeof *presets->items)};
    for (size_t i = 0; i < lists.count; i++) {
        struct slice rest = slice_of(lists.items[i]);

        do {
            if (!add_preset(slice_trim(slice_cut(&rest, ',')), workspace, presets, error))
                return false;
        } while (rest.length > 0);
    }
    return true;
}

void presets_add_requests(const struct preset *preset, struct request_rules *rules, struct problems *problems)
{
    for (size_t i = 0; preset->requests.count > 0 && i < preset->rules.count; i++) {
        struct request_entry *entry =
            request_rules_entry(rules, slice_of(preset->rules.items[i]), problems, (struct place){0});

        for (size_t j = 0; entry && entry->host->line == 0 && j < preset->requests.count; j++)
            request_rules_add(entry, ACTION_ALLOW, slice_of(preset->requests.items[j]), problems,
                              (struct place){0});
    }
}

static void name_preset(struct ruleset *rules, size_t first, const struct preset *preset)
{
    for (size_t i = first; i < rules->count; i++)
        rules->entries[i]->file = arena_format("preset %s", preset->name);
}

bool presets_apply(struct string_list lists, const char *workspace, struct policy *policy,
                   struct string_list *variables, struct error *error)
{
    struct problems *problems = lists.count > 0 ? arena_alloc(sizeof *problems) : NULL;
    struct presets presets;

    if (!presets_expand(lists, workspace, &presets, error))
        return false;
    for (const struct preset *preset = presets.items; preset < presets.items + presets.count; preset++) {
        size_t allowed = policy->allow.count;
        size_t inspected = policy->requests.hosts.count;
        presets_add_requests(preset, &policy->requests, problems);
        for (size_t i = 0; preset->requests.count == 0 && i < preset->rules.count; i++)
            policy_add_rule(policy, &policy->allow, slice_of(preset->rules.items[i]), problems,
                            (struct place){0});
        name_preset(&policy->allow, allowed, preset);
        name_preset(&policy->requests.hosts, inspected, preset);
        string_list_add_all(variables, preset->variables.items);
    }
    if (problems && problems->count > 0)
        return error_add_from(error, "--preset", "%s", problems->kept[0].text);
    return true;
}
