#include "base/writer.h"
#include "cli/audit/views.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "config/digest.h"
#include "config/policy_source.h"
#include "launcher/policy_review.h"
#include "program/key_flags.h"
#include "program/message.h"

#include <stdio.h>

#define EXIT_DENIED 1
#define PORT_SSH 22

static const char help[] =
    "--config FILE [--json] [NAME|URL]... [--replay LOG]...\n"
    "\n"
    "Reports every mistake in a policy, and warns of rules that are too wide or can never match. For each\n"
    "name or URL, it prints what the sidecar would decide, and by which rule. It makes no DNS query, so\n"
    "it cannot know whether a name resolves to a private address.\n"
    "\n" KEY_FLAGS_HELP
    "  --replay LOG           show which decisions in an audit log, or a folder of logs, would change\n"
    "  --json                 print a JSON array\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern check --config postern.yaml\n"
    "  postern check --config postern.yaml pypi.org http://example.org/ github.com:22\n"
    "\n"
    "Exit status: 0 the policy is valid and allows all that you named, 1 it denies something (with\n"
    "--replay: something that was allowed), 2 a mistake in the policy or the arguments.\n";

struct finding {
    struct slice host;
    uint16_t port;
    struct refusal refusal;
    const struct ruleset_entry *rule;
    const struct service *service;
    bool would_deny;
};

/* A bare name stands for HTTPS, and name:port for a CONNECT to it. */
static const struct scheme {
    const char *name;
    enum protocol protocol;
    uint16_t port; /* 0 if it has no usual one */
} schemes[] = {
    {"http", PROTOCOL_HTTP, PORT_HTTP},  {"ws", PROTOCOL_HTTP, PORT_HTTP},
    {"https", PROTOCOL_TLS, PORT_HTTPS}, {"wss", PROTOCOL_TLS, PORT_HTTPS},
    {"ssh", PROTOCOL_OTHER, PORT_SSH},
};

static struct scheme scheme_of(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (slice_equals_nocase(name, schemes[i].name))
            return schemes[i];
    }
    return (struct scheme){.protocol = PROTOCOL_OTHER};
}

/* `target` backs the finding's host. */
static struct finding examine(const struct policy *policy, struct slice text, struct target *target)
{
    struct url url;
    bool is_url = target_split_url(text, &url);
    struct scheme scheme =
        is_url ? scheme_of(url.scheme) : (struct scheme){.protocol = PROTOCOL_TUNNEL, .port = PORT_HTTPS};

    /* A client keeps a URL's password to itself. */
    struct slice authority = slice_tail(is_url ? url.authority : slice_cut(&text, '/'), '@');
    struct finding finding = {
        .refusal = target_parse_unicode(authority, scheme.port ? scheme.port : PORT_HTTPS, target)};

    finding.host =
        slice_first(target->host.length > 0 ? hostname_slice(&target->host) : target->written, HOSTNAME_MAX);
    if (scheme.port || slice_has(authority, ':'))
        finding.port = target->port;
    if (!finding.refusal.reason && policy->mode != POLICY_OPEN) {
        struct verdict verdict = policy_decide(policy, target, scheme.protocol);

        if (!verdict.reason && !target->is_literal && policy_is_loopback_name(&target->host) &&
            !policy->upstream_proxy.connects_by_name) {
            finding.refusal =
                (struct refusal){REASON_PRIVATE_ADDRESS, "such names are loopback, which is always refused"};
            return finding;
        }
        finding.refusal.reason = verdict.reason;
        finding.rule = verdict.rule;
        finding.service = verdict.service;
        finding.would_deny = verdict.would_deny;
    }
    return finding;
}

static void write_json(const struct finding *finding, struct writer *line)
{
    writer_format(line, "{\"decision\":\"%s\",\"host\":", finding->refusal.reason ? "deny" : "allow");
    writer_json_string(line, finding->host);
    if (finding->port)
        writer_format(line, ",\"port\":%u", finding->port);
    if (finding->refusal.reason)
        writer_format(line, ",\"reason\":\"%s\"", reason_facts(finding->refusal.reason)->word);
    if (finding->rule)
        writer_format(line, ",\"rule\":\"%s\"", finding->rule->text);
    if (finding->rule && finding->rule->line)
        writer_format(line, ",\"line\":%u", finding->rule->line);
    if (finding->service)
        writer_format(line, ",\"service\":\"%s\"", service_protocol_words[finding->service->protocol]);
    if (finding->would_deny)
        writer_text(line, ",\"would_deny\":true");
    writer_char(line, '}');
}

static void write_words(const struct finding *finding, struct writer *line)
{
    bool is_denied = finding->refusal.reason != REASON_NONE;

    if (output_has_colour())
        writer_text(line, is_denied ? "\033[31mdeny\033[0m   " : "\033[32mallow\033[0m  ");
    else
        writer_text(line, is_denied ? "deny   " : "allow  ");
    writer_printable(line, finding->host);
    if (finding->port)
        writer_format(line, ":%u", finding->port);
    writer_text(line, "  ");
    if (is_denied)
        writer_format(line, "%s: ", reason_facts(finding->refusal.reason)->word);

    if (finding->rule && finding->rule->line)
        writer_format(line, "rule %s (line %u)", finding->rule->text, finding->rule->line);
    else if (finding->rule)
        writer_format(line, "rule %s (--allow)", finding->rule->text);
    else if (finding->service)
        writer_format(line, "service %s", service_format(finding->service).text);
    else if (finding->would_deny)
        writer_text(line, "would_deny: only learning lets it through");
    else
        writer_text(line,
                    is_denied ? reason_cause(finding->refusal) : "the mode is open: nothing is checked");
    writer_char(line, '\n');
}

static int print_verdicts(const struct policy *policy, struct string_list names, bool as_json)
{
    int status = EXIT_SUCCESS;

    if (as_json)
        putchar('[');
    for (size_t i = 0; i < names.count; i++) {
        char text[4 * KIB];
        struct writer line = WRITER_OVER(text);
        struct target target;
        struct finding finding = examine(policy, slice_trim(slice_of(names.items[i])), &target);

        if (as_json) {
            writer_text(&line, i > 0 ? "," : "");
            write_json(&finding, &line);
        } else {
            write_words(&finding, &line);
        }
        fwrite(line.data, 1, line.length, stdout);
        if (finding.refusal.reason)
            status = EXIT_DENIED;
    }
    if (as_json)
        puts("]");
    return status;
}

static int print_summary(const struct policy *policy)
{
    struct digest digest;

    if (!digest_policy(policy, &digest)) {
        message("out of memory");
        return EXIT_USAGE;
    }
    bool allows_nothing =
        policy->mode == POLICY_ISOLATED ||
        (policy->mode != POLICY_OPEN && policy->enforces && !policy->allow.count && !policy->services.count);
    printf("valid: mode %s, %zu allow and %zu deny rules%s%s\ndigest: %s\n", policy_mode_words[policy->mode],
           policy->allow.count, policy->deny.count,
           policy->services.count ? arena_format("; services: %zu", policy->services.count) : "",
           allows_nothing ? "; nothing is allowed" : "", digest.text);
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

static int check(const struct policy_source *source, struct string_list names, struct string_list logs,
                 bool as_json, struct error *error)
{
    struct policy policy;
    struct settings settings = {0};
    int status;

    if (policy_source_is_empty(source)) {
        message("there is no policy to check: give --config FILE, or set POSTERN_CONFIG");
        return EXIT_USAGE;
    }
    if (logs.count > 0 && names.count > 0) {
        message("unexpected argument \"%s\": each log needs its own --replay, or name their folder",
                names.items[0]);
        return EXIT_USAGE;
    }
    if (!policy_source_load(source, &(struct configuration){.policy = &policy, .settings = &settings}, error))
        return EXIT_USAGE;
    if (policy.mode == POLICY_OPEN) /* a sandbox hears this from its backend */
        message("warning: mode: open has no sidecar, so no rule applies and nothing is logged");
    policy_review_tell(&policy, policy_source_path(source));

    if (logs.count > 0)
        status = replay(&policy, logs, as_json);
    else if (names.count > 0 || as_json)
        status = print_verdicts(&policy, names, as_json);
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
    const struct flag flags[] = {{"replay", .list = &logs}, {"json", .is_set = &as_json}, {0}};
    struct key_flags all = key_flags_add(flags, help, GROUP_POLICY, &source);
    enum flags_result parsed = flags_parse(argc, argv, all.flags, all.help, &names);

    return parsed == FLAGS_RUN ? check(&source, names, logs, as_json, error) : flags_exit_status(parsed);
}
