#include "proxy/inspection/screening.h"

#include "http/credentials.h"
#include "http/fields.h"
#include "http/overrides.h"
#include "proxy/core/answer.h"
#include "proxy/inspection/origins.h"
#include "proxy/inspection/secret_swap.h"

#include <stdlib.h>

struct request_wait {
    uv_timer_t timer; /* first, so that its address is the wait's */
    struct approval_waiter waiter;
    struct request_line line;
    struct exchange *exchange;
};

static void copy_name(char *into, size_t size, const char *text)
{
    *(char *)mempcpy(into, text, strnlen(text, size - 1)) = '\0';
}

static struct request_facts facts_of(const struct request_head *head)
{
    struct slice type;

    return (struct request_facts){
        .method = head->method,
        .target = head->target,
        .has_body = head->body.framing != HTTP_BY_LENGTH || head->body.length > 0,
        .is_upgrade = head->wants_websocket,
        .has_git_fetch_type = slice_equals(head->method, "POST") &&
                              http_fields_find(head->fields, "content-type", &type) == 1 &&
                              slice_equals(type, "application/x-git-upload-pack-request"),
    };
}

/* Another method or path matters only to rules, but another host could get a secret. */
static struct refusal check_overrides(const struct request_head *head, bool has_rules)
{
    bool overrides_a_rule = has_rules && http_override_is_in_query(head->target);

    for (struct slice rest = head->fields; rest.length > 0;) {
        enum http_override override = http_override_by_field(http_fields_next(&rest).name);

        if (override == HTTP_OVERRIDES_HOST)
            return refusal_of(REASON_REQUEST_DENIED,
                              "a header such as X-Forwarded-Host could send it to another host");
        overrides_a_rule |= has_rules && override == HTTP_OVERRIDES_METHOD_OR_PATH;
    }
    if (overrides_a_rule)
        return refusal_of(REASON_REQUEST_DENIED,
                          "it names a second method or path, as in X-HTTP-Method-Override or ?_method=");
    return NO_REFUSAL;
}

static bool asks_for_an_echo(struct slice method)
{
    return slice_equals_nocase(method, "TRACE") || slice_equals_nocase(method, "TRACK");
}

static bool contains(struct slice text, const char *part)
{
    return memmem(text.data, text.length, part, strlen(part)) != NULL;
}

/* The host will answer that the key is wrong, and only the log can say why. */
static void note_misplaced_secret(struct exchange *exchange)
{
    const struct secrets *secrets = &exchange->stream->proxy->policy->secrets;

    for (size_t i = 0; i < secrets->count; i++) {
        const struct secret *secret = &secrets->items[i];

        if (ruleset_match(&secret->hosts, &exchange->stream->target.host) &&
            (contains(exchange->request.fields, secret->placeholder) ||
             contains(exchange->request.target, secret->placeholder)))
            copy_name(exchange->outcome.misplaced_secret, sizeof exchange->outcome.misplaced_secret,
                      secret->name);
    }
}

static struct refusal check_credentials(struct exchange *exchange)
{
    const struct stream *stream = exchange->stream;
    const struct secrets *secrets = &stream->proxy->policy->secrets;

    for (struct slice rest = exchange->request.fields; secrets->count > 0 && rest.length > 0;) {
        struct credential credential =
            credentials_find(secrets, &stream->target.host, http_fields_next(&rest));

        if (credential.is_foreign)
            return refusal_of(REASON_FOREIGN_CREDENTIAL, NULL);
        if (credential.secret && !secret_swap_is_safe_for(stream))
            return refusal_of(REASON_REQUEST_DENIED,
                              "it has a secret's placeholder, and a secret goes only to an https:// URL");
        if (credential.secret && asks_for_an_echo(exchange->request.method))
            return refusal_of(REASON_REQUEST_DENIED,
                              "it has a secret's placeholder, and TRACE asks the host to send that back");
        if (credential.secret)
            copy_name(exchange->outcome.secret, sizeof exchange->outcome.secret, credential.secret->name);
    }
    if (!exchange->outcome.secret[0])
        note_misplaced_secret(exchange);
    return NO_REFUSAL;
}

/* A person is asked only about a request that nothing else would refuse. */
static struct request_verdict judge(struct exchange *exchange)
{
    const struct policy *policy = exchange->stream->proxy->policy;
    const struct hostname *host = &exchange->stream->target.host;
    struct request_outcome *outcome = &exchange->outcome;
    struct request_facts facts = facts_of(&exchange->request);
    struct refusal refusal =
        check_overrides(&exchange->request, request_rules_find(&policy->requests, host) != NULL);
    struct request_verdict verdict =
        refusal.reason ? (struct request_verdict){refusal} : policy_decide_request(policy, host, &facts);

    outcome->is_write = !request_pattern_is_read(&facts);
    outcome->would_deny = verdict.would_deny;
    copy_name(outcome->rule, sizeof outcome->rule, verdict.rule ? verdict.rule : "");
    if (verdict.refusal.reason && !verdict.asks)
        return verdict;
    refusal = check_credentials(exchange);
    return refusal.reason ? (struct request_verdict){refusal} : verdict;
}

/* What would have passed, so that an agent can act on the refusal. */
static void write_hint(const struct stream *stream, enum reason reason, struct writer *hint)
{
    const struct policy *policy = stream->proxy->policy;
    const struct request_entry *entry = request_rules_find(&policy->requests, &stream->target.host);

    for (size_t i = 0; reason == REASON_REQUEST_NOT_ALLOWED && entry && i < entry->lists[ACTION_ALLOW].count;
         i++) {
        const char *text = entry->lists[ACTION_ALLOW].items[i].text;

        writer_format(hint, "%s%s", i == 0 ? "Among the requests that are allowed here: " : ", ",
                      strcmp(text, "read") == 0 ? "reading (GET, HEAD, git fetch)" : text);
    }
    for (size_t i = 0; reason == REASON_FOREIGN_CREDENTIAL && i < policy->secrets.count; i++) {
        if (ruleset_match(&policy->secrets.items[i].hosts, &stream->target.host))
            writer_format(hint, "%s$%s", hint->length == 0 ? "For this host: " : ", ",
                          policy->secrets.items[i].name);
    }
}

static void refuse(struct exchange *exchange, struct refusal refusal)
{
    char text[ANSWER_HINT_MAX];
    struct writer hint = {.data = text, .capacity = sizeof text - 1};

    write_hint(exchange->stream, refusal.reason, &hint);
    text[hint.length] = '\0';
    exchange_fail(exchange, refusal, text);
}

static void admit(struct exchange *exchange)
{
    if (!audit_log_is_available(&exchange->stream->proxy->log))
        refuse(exchange, refusal_of(REASON_AUDIT_UNAVAILABLE, NULL));
    else if (exchange_admit(exchange))
        origins_dispatch(exchange);
}

static void free_wait(uv_handle_t *timer)
{
    free(timer);
}

static void stop_waiting(struct exchange *exchange)
{
    approvals_stop_waiting(&exchange->stream->proxy->approvals, &exchange->wait->waiter);
    uv_close((uv_handle_t *)&exchange->wait->timer, free_wait);
    exchange->wait = NULL;
    exchange->withdraw = NULL;
}

static void on_wait_over(uv_timer_t *timer)
{
    refuse(((struct request_wait *)timer)->exchange,
           refusal_of(REASON_REQUEST_NOT_ALLOWED, "it needs a person's approval"));
}

static void ask_person(struct approval_waiter *waiter)
{
    struct request_wait *wait = CONTAINER_OF(waiter, struct request_wait, waiter);
    struct exchange *exchange = wait->exchange;
    struct approvals *approvals = &exchange->stream->proxy->approvals;
    struct approval_answer answer = approvals_ask(approvals, waiter, true);

    exchange->outcome.request = answer.request;
    if (answer.must_wait) {
        uv_timer_start(&wait->timer, on_wait_over, approvals_timeout_ms(approvals), 0);
    } else if (answer.refusal.reason == REASON_DENIED_BY_USER) {
        refuse(exchange, refusal_of(REASON_DENIED_BY_USER, "a person has denied this method and path"));
    } else if (answer.refusal.reason) {
        refuse(exchange,
               refusal_of(
                   REASON_REQUEST_NOT_ALLOWED,
                   answer.request.text[0]
                       ? "it needs a person's approval"
                       : "it needs a person's approval, and the sandbox has too many undecided requests"));
    } else {
        stop_waiting(exchange);
        exchange->outcome.grant = answer.grant;
        admit(exchange);
    }
}

static void begin_asking(struct exchange *exchange)
{
    struct stream *stream = exchange->stream;
    struct request_line line;

    if (!stream->proxy->approvals.has_gateway) {
        refuse(exchange, refusal_of(REASON_REQUEST_NOT_ALLOWED,
                                    "it needs a person's approval, and there is no gateway to ask through"));
    } else if (!request_line_make(exchange->request.method,
                                  request_path_without_query(exchange->request.target), &line)) {
        refuse(exchange,
               refusal_of(REASON_REQUEST_NOT_ALLOWED,
                          "it needs a person's approval, and its path is longer than a card's 512 bytes"));
    } else if (!(exchange->wait = malloc(sizeof *exchange->wait))) {
        refuse(exchange, refusal_of(REASON_OVERLOADED, NULL));
    } else {
        struct request_wait *wait = exchange->wait;

        *wait = (struct request_wait){.waiter = {.host = &stream->target.host,
                                                 .port = stream->target.port,
                                                 .line = &wait->line,
                                                 .on_change = ask_person},
                                      .line = line,
                                      .exchange = exchange};
        uv_timer_init(&stream->proxy->loop, &wait->timer);
        exchange->withdraw = stop_waiting;
        ask_person(&wait->waiter);
    }
}

void screening_begin(struct exchange *exchange)
{
    if (exchange->outcome.refusal.reason)
        return;

    struct request_verdict verdict = judge(exchange);
    if (verdict.asks)
        begin_asking(exchange);
    else if (verdict.refusal.reason)
        refuse(exchange, verdict.refusal);
    else
        admit(exchange);
}

void screening_again(struct exchange *exchange)
{
    struct request_outcome *outcome = &exchange->outcome;
    bool had_secret = outcome->secret[0];

    if (outcome->refusal.reason)
        return;
    outcome->secret[0] = '\0';
    if (exchange->wait) {
        stop_waiting(exchange);
        outcome->request = (struct request_id){0};
        screening_begin(exchange);
        return;
    }

    /* A grant holds for as long as the policy would still ask. */
    struct request_verdict verdict = judge(exchange);
    if (verdict.refusal.reason && !(verdict.asks && outcome->grant != DECISION_NONE))
        exchange_cut(exchange, refusal_of(verdict.refusal.reason, "the reloaded policy forbids it"));
    else if (had_secret && !outcome->secret[0])
        exchange_cut(exchange,
                     refusal_of(REASON_REQUEST_DENIED, "the reloaded policy has taken its secret away"));
    else if (!verdict.asks)
        outcome->grant = DECISION_NONE;
}

void screening_revoke(struct exchange *exchange, const struct request_id *grant)
{
    if (exchange->outcome.grant != DECISION_NONE &&
        (!grant || request_id_equals(&exchange->outcome.request, grant)))
        exchange_cut(exchange,
                     refusal_of(REASON_REVOKED, "a person has revoked the grant for this method and path"));
}
