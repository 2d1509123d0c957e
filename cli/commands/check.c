#include "base/writer.h"
#include "cli/audit/views.h"
#include "cli/commands.h"
#include "cli/finding.h"
#include "config/base_policy.h"
#include "config/digest.h"
#include "config/policy_source.h"
#include "launcher/base_policies.h"
#include "launcher/policy_review.h"
#include "launcher/presets.h"
#include "launcher/profiles.h"
#include "launcher/replaced_policy.h"
#include "program/key_flags.h"
#include "program/message.h"
#include "system/path.h"
#include "system/state_folder.h"

#include <stdio.h>

#define EXIT_DENIED 1

static const char help[] =
    "--config FILE [--json] [NAME|URL|'METHOD URL']... [--replay LOG]...\n"
    "\n"
    "Reports every mistake in a policy, and warns of rules that are too wide or can never match. For each\n"
    "name, URL or request, it prints what the sidecar would decide, and by which rule. It looks none of\n"
    "them up, so it cannot know whether a name resolves to a private address.\n"
    "\n" KEY_FLAGS_HELP "  --agent NAME           start from this agent's profile\n"
    "  --accept               trust the files as they are, although a sandbox could write them\n"
    "  --base FILE            put it under this base policy, besides this machine's and your gateway's\n"
    "  --replay LOG           show which decisions in an audit log, or a folder of logs, would change\n"
    "  --json                 print a JSON array\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern check --config postern.yaml\n"
    "  postern check --config postern.yaml pypi.org http://example.org/ github.com:22\n"
    "  postern check --read-only api.github.com 'POST https://api.github.com/gists'\n"
    "\n"
    "Exit status: 0 the policy is valid and allows all that you named, 1 it denies something (with\n"
    "--replay: something that was allowed), 2 a mistake in the policy or the arguments.\n";

static int print_verdicts(const struct policy *policy, struct string_list names, bool has_layers,
                          bool as_json)
{
    int status = EXIT_SUCCESS;

    if (as_json)
        putchar('[');
    for (size_t i = 0; i < names.count; i++) {
        char text[16 * KIB];
        struct writer line = WRITER_OVER(text);
        struct finding finding = finding_of(policy, slice_of(names.items[i]));

        finding.names_layers = has_layers;
        if (as_json) {
            writer_text(&line, i > 0 ? "," : "");
            finding_write_json(&finding, &line);
        } else {
            finding_write_words(&finding, &line);
        }
        fwrite(line.data, 1, line.length, stdout);
        if (finding.refusal.reason)
            status = EXIT_DENIED;
    }
    if (as_json)
        puts("]");
    return status;
}

static const char *count_if_any(const char *what, size_t count)
{
    return count > 0 ? arena_format("; %s: %zu", what, count) : "";
}

static int print_summary(const struct policy *policy)
{
    struct digest digest;

    if (!digest_policy(policy, &digest)) {
        message("out of memory");
        return EXIT_USAGE;
    }
    bool allows_nothing = policy->mode == POLICY_ISOLATED ||
                          (policy->mode != POLICY_OPEN && policy->enforces && !policy->allow.count &&
                           !policy->services.count && !policy_inspects(policy));
    printf("valid: mode %s, %zu allow and %zu deny rules%s%s%s%s\ndigest: %s\n",
           policy_mode_words[policy->mode], policy->allow.count, policy->deny.count,
           count_if_any("services", policy->services.count),
           count_if_any("hosts with rules for requests", policy->requests.hosts.count),
           count_if_any("secrets", policy->secrets.count), allows_nothing ? "; nothing is allowed" : "",
           digest.text);
    return EXIT_SUCCESS;
}

static int replay(const struct policy *policy, struct string_list logs, bool as_json)
{
    struct query *query = arena_alloc(sizeof *query);

    query->reader.paths = logs;
    query->format = as_json ? FORMAT_JSON : FORMAT_TABLE;
    bool denies = replay_print(query, policy);
    if (!query_finish(query) || query->reader.reading.records == 0)
        return EXIT_USAGE;
    return denies ? EXIT_DENIED : EXIT_SUCCESS;
}

static bool apply_base(const char *path, struct policy *policy, struct settings *settings,
                       struct error *error)
{
    struct slice text = {0};

    if (path && !base_policy_read_file(path, &text, error))
        return false;
    if (path && !text.data)
        return error_add(error, "there is no file %s", path);
    /* Without a state folder there is neither a login nor a gateway. */
    struct error unsaid = {0};
    bool has_state = state_folder_open(&unsaid);

    error_clear(&unsaid);
    return (has_state ? base_policies_apply(NULL, policy, settings, &(struct fetched_base){0}, error)
                      : base_policy_apply_own(policy, settings, error)) &&
           base_policy_apply(path, text, policy, settings, error);
}

static int check(const struct policy_source *source, const char *base, struct string_list names,
                 struct string_list logs, bool as_json, bool accepts, struct error *error)
{
    struct policy policy;
    struct settings settings = {0};
    int status;

    if (policy_source_is_empty(source) && !base) {
        message("there is no policy to check: give --config FILE, or set POSTERN_CONFIG");
        return EXIT_USAGE;
    }
    if (logs.count > 0 && names.count > 0) {
        message("unexpected argument \"%s\": each log needs its own --replay, or name their folder",
                names.items[0]);
        return EXIT_USAGE;
    }
    if (!policy_source_load(source,
                            &(struct configuration){.policy = &policy,
                                                    .settings = &settings,
                                                    .check_file = accepts ? replaced_policy_accept : NULL},
                            error))
        return EXIT_USAGE;
    if (!presets_apply(settings.presets, path_real("."), &policy, &(struct string_list){0}, error) ||
        !apply_base(base, &policy, &settings, error)) {
        keys_free_policy(&policy);
        return EXIT_USAGE;
    }
    if (policy.mode == POLICY_OPEN) /* a sandbox hears this from its backend */
        message("warning: mode: open has no sidecar, so no rule applies and nothing is logged");
    policy_review_tell(&policy);

    if (logs.count > 0)
        status = replay(&policy, logs, as_json);
    else if (names.count > 0 || as_json)
        status = print_verdicts(&policy, names, source->profile_text || policy_source_files(source).count > 1,
                                as_json);
    else
        status = print_summary(&policy);
    keys_free_policy(&policy);
    return status;
}

int command_check(int argc, char **argv, struct error *error)
{
    struct policy_source source = {0};
    struct string_list names = {0};
    struct string_list logs = {0};
    bool as_json = false;
    bool accepts = false;
    const char *agent = NULL;
    const char *base = NULL;
    const struct flag flags[] = {{"agent", .value = &agent},     {"base", .value = &base},
                                 {"accept", .is_set = &accepts}, {"replay", .list = &logs},
                                 {"json", .is_set = &as_json},   {0}};
    struct key_flags all = key_flags_add(flags, help, GROUP_PRESETS, &source);
    enum flags_result parsed = flags_parse(argc, argv, all.flags, all.help, &names);

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (agent && !profiles_choose(agent, &source, error))
        return EXIT_USAGE;
    if (accepts && !state_folder_open(error))
        return EXIT_USAGE;
    return check(&source, base, names, logs, as_json, accepts, error);
}
