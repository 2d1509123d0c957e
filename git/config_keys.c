#include "git/config_keys.h"

#include <fnmatch.h>

#include "base/arena.h"
#include "git/config.h"
#include "git/refs.h"

#define TEXT_MAX 4096

struct candidate {
    const char *subsection;
    struct slice value;
    const json_t *host;
};

static bool matches_any(const char *key, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, key, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

static bool is_made_of(struct slice text, const char *alphabet)
{
    return text.length > 0 && !slice_starts_with(text, "-") && slice_span(text, alphabet) == text.length;
}

static bool is_word(const struct candidate *candidate)
{
    return is_made_of(candidate->value, ASCII_ALPHANUMERICS ":=+");
}

static bool is_ref(const struct candidate *candidate)
{
    return git_refs_is_name(candidate->value);
}

/* Not a path, whose repository's hooks a push would run, and not a helper's "NAME::". */
static bool is_network_url(const struct candidate *candidate)
{
    static const char *const schemes[] = {"https://", "http://", "ssh://", "git://"};
    struct slice rest = candidate->value;
    bool has_scheme = false;

    for (size_t i = 0; !has_scheme && i < COUNT_OF(schemes); i++) {
        has_scheme = slice_starts_with(rest, schemes[i]);
        rest = slice_after(rest, has_scheme ? strlen(schemes[i]) : 0);
    }

    struct slice authority = slice_cut(&rest, has_scheme ? '/' : ':');
    struct slice host = slice_tail(authority, '@');
    return is_made_of(candidate->value, ASCII_ALPHANUMERICS "@:/._~+-") &&
           is_made_of(authority, ASCII_ALPHANUMERICS "@:._-") &&
           is_made_of(host, ASCII_ALPHANUMERICS ":._-") &&
           !slice_has(slice_first(authority, authority.length - host.length), ':') && rest.length > 0 &&
           !strchr("-:", rest.data[0]) && (has_scheme || !slice_starts_with(rest, "//"));
}

/* Git takes a name without a URL for a path. */
static bool is_known_remote(const struct candidate *candidate)
{
    return slice_equals(candidate->value, ".") ||
           git_config_value(candidate->host, arena_format("remote.%s.url", candidate->value.data))[0];
}

static bool has_url(const struct candidate *candidate)
{
    return is_known_remote(
        &(struct candidate){.value = slice_of(candidate->subsection), .host = candidate->host});
}

static bool is_word_of_a_remote(const struct candidate *candidate)
{
    return has_url(candidate) && is_word(candidate);
}

/* It can move only that remote's own tracking branches. */
static bool is_tracking_refspec(const struct candidate *candidate)
{
    struct slice destination = candidate->value;
    struct slice source = slice_cut(&destination, ':');

    return has_url(candidate) && is_made_of(source, ASCII_ALPHANUMERICS "+*/._-") &&
           is_made_of(destination, ASCII_ALPHANUMERICS "*/._-") &&
           slice_starts_with(destination, arena_format("refs/remotes/%s/", candidate->subsection));
}

static bool is_text(const struct candidate *candidate)
{
    for (size_t i = 0; i < candidate->value.length; i++) {
        if ((unsigned char)candidate->value.data[i] < ' ' && candidate->value.data[i] != '\n')
            return false;
    }
    return true;
}

/*
 * None of these names a program or a path. A URL is only ever added: another would redirect the user's next
 * push, and a remote without one is a path.
 */
static const struct {
    const char *pattern;
    bool (*accepts)(const struct candidate *candidate);
    enum {
        ANY_CHANGE,
        NEVER_REMOVED,
        ONLY_ADDED
    } changes;
} exported[] = {
    {"branch.*.remote", is_known_remote},
    {"branch.*.pushremote", is_known_remote},
    {"branch.*.merge", is_ref},
    {"branch.*.rebase", is_word},
    {"branch.*.description", is_text},
    {"remote.*.url", is_network_url, ONLY_ADDED},
    {"remote.*.fetch", is_tracking_refspec, NEVER_REMOVED},
    {"remote.*.promisor", is_word_of_a_remote, NEVER_REMOVED},
    {"remote.*.partialclonefilter", is_word_of_a_remote},
    {"submodule.*.url", is_network_url, ONLY_ADDED},
    {"submodule.*.active", is_word},
    {"pull.rebase", is_word},
    {"pull.ff", is_word},
    {"push.autosetupremote", is_word},
    {"core.sparsecheckout", is_word},
    {"core.sparsecheckoutcone", is_word},
    {"index.sparse", is_word},
    {"extensions.worktreeconfig", is_word, ONLY_ADDED},
};

/* A remote named like a path, or like another's URL, would capture what the user types. */
static bool has_plain_name(const char *key, struct git_config_key parts)
{
    return !slice_equals(parts.section, "remote") ||
           (is_made_of(parts.subsection, ASCII_ALPHANUMERICS "._-") && !strstr(key, ".."));
}

bool git_config_keys_may_export(const char *key, const json_t *values, const json_t *host)
{
    struct git_config_key parts = git_config_split(key);
    struct candidate candidate = {parts.subsection.data ? arena_copy(parts.subsection) : "", .host = host};
    size_t row = 0;

    while (row < COUNT_OF(exported) && fnmatch(exported[row].pattern, key, 0) != 0)
        row++;
    if (row == COUNT_OF(exported) || !has_plain_name(key, parts) ||
        !is_text(&(struct candidate){.value = slice_of(key)}) ||
        (exported[row].changes != ANY_CHANGE && json_array_size(values) == 0) ||
        (exported[row].changes == ONLY_ADDED && json_object_get(host, key)))
        return false;
    for (size_t i = 0; i < json_array_size(values); i++) {
        candidate.value = slice_of(json_string_value(json_array_get(values, i)));
        if (candidate.value.length > TEXT_MAX || !exported[row].accepts(&candidate))
            return false;
    }
    return true;
}

bool git_config_keys_is_format(const char *key, const json_t *values)
{
    static const char *const keys[] = {"core.repositoryformatversion",
                                       "core.filemode",
                                       "core.symlinks",
                                       "core.ignorecase",
                                       "core.logallrefupdates",
                                       "extensions.objectformat",
                                       NULL};

    return matches_any(key, keys) && json_array_size(values) == 1 &&
           is_word(&(struct candidate){.value = slice_of(json_string_value(json_array_get(values, 0)))});
}

/* An https URL's user may itself be a token. */
static const char *without_credentials(const char *url)
{
    const char *start = slice_starts_with(slice_of(url), "http") ? strstr(url, "://") : NULL;
    struct slice rest = slice_of(start ? start + strlen("://") : "");
    struct slice authority = slice_cut(&rest, '/');

    if (!slice_has(authority, '@'))
        return url;
    return arena_format("%.*s://%s", (int)(start - url), url,
                        (const char *)memrchr(authority.data, '@', authority.length) + 1);
}

json_t *git_config_keys_import(const char *key, const json_t *values)
{
    static const char *const withheld[] = {
        /* Credentials, and what leads to them. */
        "credential.*", "http.*", "sendemail.*", "imap.*", "*token", "*password", "*://*@*", "remote.*.proxy",
        "core.askpass", "core.sshcommand", "*.gpgsign", "tag.forcesignannotated", "user.signingkey",
        /* The copy's index and refs are always plain files. */
        "core.fsmonitor", "core.splitindex", "core.untrackedcache", "extensions.refstorage", NULL};
    json_t *imported = json_array();

    for (size_t i = 0; !matches_any(key, withheld) && i < json_array_size(values); i++) {
        const char *value = json_string_value(json_array_get(values, i));

        bool is_a_path = strcmp(key, "core.worktree") == 0 || strcmp(key, "commit.template") == 0;

        if (!is_a_path || (value[0] != '/' && value[0] != '~'))
            json_array_append_new(imported, json_string_nocheck(without_credentials(value)));
    }
    return imported;
}

bool git_config_keys_is_personal(const char *key)
{
    static const char *const keys[] = {"user.name",
                                       "user.email",
                                       "author.*",
                                       "committer.*",
                                       "init.defaultbranch",
                                       "core.autocrlf",
                                       "core.eol",
                                       "core.quotepath",
                                       "pull.rebase",
                                       "pull.ff",
                                       "push.default",
                                       "push.autosetupremote",
                                       "fetch.prune",
                                       "rebase.autostash",
                                       "rebase.autosquash",
                                       "merge.conflictstyle",
                                       "rerere.enabled",
                                       "filter.lfs.*",
                                       NULL};

    return matches_any(key, keys);
}
