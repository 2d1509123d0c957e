#include "cli/finding.h"

#include "base/arena.h"
#include "cli/output.h"
#include "http/overrides.h"
#include "policy/request_line.h"

#include <string.h>

/* As the usual client sends it: git with its type, and with a body unless the method reads. */
static struct request_facts facts_of(const char *method, struct slice path)
{
    bool reads = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0 || strcmp(method, "OPTIONS") == 0;

    return (struct request_facts){slice_of(method), path, .has_body = !reads, .has_git_fetch_type = true};
}

static void judge_request(const struct policy *policy, struct finding *finding)
{
    const struct typed_request *typed = &finding->typed;
    const struct request_entry *entry = request_rules_find(&policy->requests, &typed->target.host);

    finding->method = typed->method[0] ? typed->method : "GET";
    finding->rule = entry ? entry->host : finding->rule;
    if (entry && http_override_is_in_query(typed->path)) {
        finding->refusal = refusal_of(REASON_REQUEST_DENIED, "its query names a second method");
        return;
    }

    struct request_facts facts = facts_of(finding->method, typed->path);

    facts.is_upgrade = typed->is_websocket;
    struct request_verdict verdict = policy_decide_request(policy, &typed->target.host, &facts);
    finding->refusal = verdict.refusal;
    finding->request_rule = verdict.rule;
    finding->asks = verdict.asks;
    finding->would_deny = verdict.would_deny;
}

struct finding finding_of(const struct policy *policy, struct slice text)
{
    struct finding finding = {0};
    const struct target *target = &finding.typed.target;

    finding.refusal = typed_request_parse(text, &finding.typed);
    if (finding.refusal.reason || policy->mode == POLICY_OPEN)
        return finding;

    if (inside_is_loopback(target) && !policy_decide_host_port(policy, target->port).reason) {
        finding.host_port = inside_find_host_port(&policy->inside.host_ports, target->port);
        return finding;
    }
    struct verdict verdict = policy_decide(policy, target, finding.typed.protocol);
    struct address_rules rules = policy_address_rules(policy, verdict.service);

    if (!verdict.reason && target->is_literal &&
        address_check(&target->address, &rules, &(struct checked_address){0}) == ADDRESS_DENIED) {
        finding.refusal = refusal_of(REASON_PRIVATE_ADDRESS, address_class_explain(ADDRESS_DENIED));
        return finding;
    }
    if (!verdict.reason && !target->is_literal && policy_is_loopback_name(&target->host) &&
        !policy->upstream_proxy.connects_by_name) {
        finding.refusal =
            refusal_of(REASON_PRIVATE_ADDRESS, "such names are loopback, which is always refused");
        return finding;
    }
    finding.refusal.reason = verdict.reason;
    finding.rule = verdict.rule;
    finding.service = verdict.service;
    finding.would_deny = verdict.would_deny;
    finding.is_inspected = verdict.is_inspected;
    for (size_t i = 0; (verdict.protocol == PROTOCOL_TLS || verdict.service) && i < policy->secrets.count;
         i++) {
        if (ruleset_match(&policy->secrets.items[i].hosts, &target->host))
            STRING_LIST_ADD(&finding.secrets, policy->secrets.items[i].name);
    }
    if (verdict.is_inspected && finding.typed.path.length > 0)
        judge_request(policy, &finding);
    return finding;
}

static struct slice host_of(const struct finding *finding)
{
    const struct target *target = &finding->typed.target;

    return slice_first(target->host.length > 0 ? hostname_slice(&target->host) : target->written,
                       HOSTNAME_MAX);
}

static uint16_t port_of(const struct finding *finding)
{
    return finding->typed.has_port ? finding->typed.target.port : 0;
}

static struct slice path_of(const struct finding *finding)
{
    return slice_first(request_path_without_query(finding->typed.path), REQUEST_LINE_PATH_MAX);
}

static const char *layer_of(const struct finding *finding)
{
    if (finding->rule)
        return finding->rule->file;
    return finding->service ? finding->service->file : NULL;
}

static void write_json_text(const char *key, struct slice text, struct writer *line)
{
    writer_format(line, ",\"%s\":", key);
    writer_json_string(line, text);
}

void finding_write_json(const struct finding *finding, struct writer *line)
{
    writer_format(line, "{\"decision\":\"%s\"", finding->refusal.reason ? "deny" : "allow");
    write_json_text("host", host_of(finding), line);
    if (port_of(finding))
        writer_format(line, ",\"port\":%u", port_of(finding));
    if (finding->refusal.reason)
        writer_format(line, ",\"reason\":\"%s\"", reason_facts(finding->refusal.reason)->word);
    if (finding->rule)
        writer_format(line, ",\"rule\":\"%s\"", finding->rule->text);
    if (finding->rule && finding->rule->line)
        writer_format(line, ",\"line\":%u", finding->rule->line);
    if (layer_of(finding))
        write_json_text("layer", slice_of(layer_of(finding)), line);
    if (finding->service)
        writer_format(line, ",\"service\":\"%s\"", service_protocol_words[finding->service->protocol]);
    if (finding->host_port)
        writer_format(line, ",\"host_port\":%u", finding->host_port->host);
    if (finding->method) {
        write_json_text("method", slice_of(finding->method), line);
        write_json_text("path", path_of(finding), line);
    }
    if (finding->request_rule)
        write_json_text("request_rule", slice_of(finding->request_rule), line);
    if (finding->secrets.count > 0)
        writer_format(line, ",\"secrets\":[\"%s\"]", string_list_join(finding->secrets, "\",\""));
    writer_text(line, finding->is_inspected ? ",\"inspected\":true" : "");
    writer_text(line, finding->asks ? ",\"asks\":true" : "");
    writer_text(line, finding->would_deny ? ",\"would_deny\":true}" : "}");
}

static void write_rule(const struct finding *finding, struct writer *line)
{
    if (finding->request_rule) {
        writer_text(line, "rule \"");
        writer_printable(line, slice_of(finding->request_rule));
        writer_text(line, "\" of ");
    } else {
        writer_text(line, finding->method && finding->refusal.reason ? "no rule covers it for " : "rule ");
    }
    if (layer_of(finding) && finding->names_layers && finding->rule->line)
        writer_format(line, "%s (%s, line %u)", finding->rule->text, arena_printable(layer_of(finding)),
                      finding->rule->line);
    else if (finding->rule->line)
        writer_format(line, "%s (line %u)", finding->rule->text, finding->rule->line);
    else if (layer_of(finding))
        writer_format(line, "%s (%s)", finding->rule->text, layer_of(finding));
    else
        writer_format(line, "%s (%s)", finding->rule->text, finding->is_inspected ? "a flag" : "--allow");
}

static void write_cause(const struct finding *finding, struct writer *line)
{
    if (finding->refusal.reason)
        writer_format(line, "%s: ", reason_facts(finding->refusal.reason)->word);
    if (finding->would_deny)
        writer_text(line, "would_deny: only learning lets it through");
    else if (finding->rule && !finding->refusal.detail)
        write_rule(finding, line);
    else if (finding->refusal.reason)
        writer_text(line, reason_cause(finding->refusal));
    else if (finding->host_port)
        writer_format(line, "port %u of the host's loopback", finding->host_port->host);
    else if (layer_of(finding) && finding->names_layers)
        writer_format(line, "service %s (%s, line %u)", service_format(finding->service).text,
                      arena_printable(layer_of(finding)), finding->service->line);
    else if (finding->service)
        writer_format(line, "service %s", service_format(finding->service).text);
    else
        writer_text(line, "the mode is open: nothing is checked");
}

void finding_write_words(const struct finding *finding, struct writer *line)
{
    bool is_denied = finding->refusal.reason != REASON_NONE;
    const char *outcome = finding->asks ? "ask" : is_denied ? "deny" : "allow";

    if (output_has_colour())
        writer_format(line, "\033[%dm%s\033[0m", finding->asks ? 33 : is_denied ? 31 : 32, outcome);
    else
        writer_text(line, outcome);
    writer_format(line, "%*s%s%s", (int)(7 - strlen(outcome)), "", finding->method ? finding->method : "",
                  finding->method ? " " : "");
    writer_printable(line, host_of(finding));
    if (port_of(finding))
        writer_format(line, ":%u", port_of(finding));
    writer_printable(line, finding->method ? path_of(finding) : slice_of(""));
    writer_text(line, "  ");
    write_cause(finding, line);
    if (finding->is_inspected && !finding->method)
        writer_text(line, "; each request is judged: try \"METHOD URL\"");
    if (finding->secrets.count > 0 && !is_denied)
        writer_format(line, "; it can carry the secret %s", string_list_join(finding->secrets, " or "));
    writer_char(line, '\n');
}
