#include "cli/agent_intro.h"

#include "base/sha256.h"
#include "program/message.h"
#include "sandbox/terminal/console.h"
#include "system/file.h"
#include "system/path.h"
#include "system/state_folder.h"
#include <unistd.h>

#define NAMES_SHOWN_MAX 12

static const char *abridged(struct string_list names, const char *if_none)
{
    if (names.count <= NAMES_SHOWN_MAX)
        return names.count > 0 ? string_list_join(names, ", ") : if_none;
    return arena_format("%s, and %zu more",
                        string_list_join((struct string_list){names.items, NAMES_SHOWN_MAX}, ", "),
                        names.count - NAMES_SHOWN_MAX);
}

static void add_rules(struct string_list *names, const struct ruleset *rules, const struct policy *policy)
{
    struct hostname name;

    for (size_t i = 0; i < rules->count && names->count < KIB; i++) {
        if (ruleset_sample(rules->entries[i], &name) && !ruleset_match(&policy->deny, &name))
            string_list_add_once(names, rules->entries[i]->text);
    }
}

static const char *reachable(const struct policy *policy)
{
    struct string_list names = {0};

    if (policy->mode != POLICY_ALLOWLIST || policy_learns(policy))
        return policy->mode == POLICY_ISOLATED ? "nothing" : "every public host";
    for (size_t i = 0; i < policy->secrets.count; i++)
        add_rules(&names, &policy->secrets.items[i].hosts, policy);
    for (size_t i = 0; i < policy->inside.host_ports.count; i++)
        STRING_LIST_ADD(&names, arena_format("your localhost:%u", policy->inside.host_ports.items[i].host));
    for (size_t i = 0; i < policy->services.count; i++)
        STRING_LIST_ADD(&names, arena_format("%s:%u", policy->services.items[i].host.text,
                                             policy->services.items[i].port));
    add_rules(&names, &policy->allow, policy);
    for (size_t i = 0; i < policy->requests.hosts.count; i++) {
        const struct request_entry *entry = &policy->requests.entries[i];

        if (entry->lists[ACTION_ALLOW].count > 0)
            STRING_LIST_ADD(&names, arena_format("some of %s", entry->host->text));
    }
    return abridged(names, "nothing");
}

static const char *writable(const struct spec *spec)
{
    struct string_list paths = {0};

    for (const struct mount *mount = spec->mounts.items; mount < spec->mounts.items + spec->mounts.count;
         mount++) {
        if (mount->access == MOUNT_WRITABLE && !mount->is_guard && !mount->git_folder &&
            mount->source != spec->kept_home)
            string_list_add_once(&paths, mount->source);
    }
    if (spec->git_plan_count > 0)
        STRING_LIST_ADD(&paths, "and git's commits and branches, but not its hooks");
    return abridged(paths, "nothing");
}

static const char *also_readable(const struct spec *spec)
{
    struct string_list paths = {0};

    for (const struct mount *mount = spec->mounts.items; mount < spec->mounts.items + spec->mounts.count;
         mount++) {
        if (mount->access == MOUNT_READ_ONLY && mount->given)
            string_list_add_once(&paths, mount->source);
    }
    if (spec->settings.has_tools)
        STRING_LIST_ADD(&paths, "the programs on your PATH");
    return abridged(paths, NULL);
}

static const char *secrets_of(const struct policy *policy)
{
    struct string_list names = {0};

    for (size_t i = 0; i < policy->secrets.count; i++)
        STRING_LIST_ADD(&names, policy->secrets.items[i].name);
    return names.count > 0 ? arena_format("%s, of which it sees only placeholders", abridged(names, NULL))
                           : NULL;
}

static void add_row(struct string_list *rows, const char *label, const char *text)
{
    if (text)
        STRING_LIST_ADD(rows, label, text);
}

static struct string_list rows_for(const struct spec *spec)
{
    struct string_list rows = {0};

    add_row(&rows, "  reaches", reachable(&spec->policy));
    add_row(&rows, "  writes", writable(spec));
    add_row(&rows, "  also reads", also_readable(spec));
    if (spec->settings.hidden.count > 0)
        add_row(&rows, "  cannot read", abridged(spec->settings.hidden, NULL));

    add_row(&rows, "  secrets", secrets_of(&spec->policy));
    if (spec->kept_home)
        add_row(&rows, "  its home",
                arena_format("%s. If you log in there, the agent can read that token", spec->kept_home));
    return rows;
}

/* Most agents clear the screen at once. */
static bool await_reader(void)
{
    char line[256];

    tcflush(STDIN_FILENO, TCIFLUSH);
    message("press Enter to start it");
    ssize_t count = read(STDIN_FILENO, line, sizeof line);
    return count > 0 && (line[0] == '\n' || ascii_lower(line[0]) == 'y');
}

bool agent_intro_tell(const struct spec *spec, const char *agent)
{
    struct string_list rows = rows_for(spec);
    struct digest place = sha256_of(slice_of(arena_format("%s %s", agent, spec->workspace)));
    struct digest told = sha256_of(slice_of(string_list_join(rows, "\n")));
    const char *path = arena_format("%s/introductions/%s", state_folder(), strchr(place.text, ':') + 1);
    struct slice before = file_read(path, sizeof told.text);

    if (before.data && slice_equals(before, told.text))
        return true;
    message("%s runs in a sandbox", agent);
    for (size_t i = 0; i < rows.count; i += 2)
        message_from(rows.items[i], "%s", rows.items[i + 1]);
    if (console_is_available() && !await_reader())
        return false;
    if (!path_make_folder(path_parent(path)) || !file_write(path, slice_of(told.text), 0600))
        message("this will be shown again, as %s cannot be written", path);
    return true;
}
