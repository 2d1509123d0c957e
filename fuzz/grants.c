/*
 * Requests and decisions, as a sequence of operations. Each is four bytes: what, which name, which id, and an
 * amount.
 */
#include "config/keys.h"
#include "fuzz/target.h"
#include "policy/grant_table.h"

#include <stdio.h>
#include <string.h>

#define GRANT_TTL 60
#define NAMES 4

/* What the decisions so far could justify at most, for one name. */
struct warrant {
    uint64_t allows_until;
};

struct model {
    struct grant_table grants;
    struct warrant warrants[NAMES];
    uint64_t now;
    unsigned crowd;
    bool may_fill; /* which is slow */
};

static struct decision subject_of(size_t name, unsigned id)
{
    static const char *const names[NAMES] = {"a.test", "a.test", "b.test", "printer.local"};
    struct decision decision = {.port = name == 1 ? PORT_HTTP : PORT_HTTPS};
    char text[sizeof decision.id.text];

    snprintf(text, sizeof text, "%032x", id);
    HOLDS(hostname_parse(slice_of(names[name]), &decision.host) == HOSTNAME_VALID &&
          request_id_parse(slice_of(text), &decision.id));
    return decision;
}

static enum decision_kind in_force(struct model *model, const struct decision *subject)
{
    const struct grant_entry *entry =
        grant_table_find(&model->grants, &subject->host, subject->port, NULL, model->now);

    return entry ? entry->decision : DECISION_NONE;
}

static void rule(struct model *model, struct warrant *warrant, const struct decision *decision)
{
    const struct grant_entry *entry =
        grant_table_find(&model->grants, &decision->host, decision->port, NULL, model->now);
    bool is_its_own = entry && request_id_equals(&entry->id, &decision->id);
    enum decision_kind before = in_force(model, decision);
    enum grant_table_result result = grant_table_apply(&model->grants, decision, model->now);
    enum decision_kind after = in_force(model, decision);

    if (result == GRANT_TABLE_APPLIED)
        warrant->allows_until =
            decision->kind == DECISION_ALLOW_SANDBOX ? UINT64_MAX
            : decision->kind == DECISION_ALLOW_TEMPORARY
                ? model->now + 1000 * (uint64_t)(decision->seconds_left < GRANT_TTL ? decision->seconds_left
                                                                                    : GRANT_TTL)
                : 0;
    HOLDS(result == GRANT_TABLE_APPLIED || after == before);
    HOLDS(before == DECISION_NONE || after == before || (decision->kind == DECISION_REVOKE && is_its_own));
    HOLDS(!(decision->kind == DECISION_REVOKE && is_its_own) || after == DECISION_NONE);
    HOLDS(grant_table_apply(&model->grants, decision, model->now) != GRANT_TABLE_APPLIED &&
          in_force(model, decision) == after);
}

/* Other names, to bring the grant table to its limits. */
static void add_crowd(struct model *model, size_t count, bool is_decided)
{
    for (; count > 0 && model->crowd < GRANT_TABLE_ENTRIES_MAX + 64; count--) {
        struct decision decision = subject_of(2, 1000 + model->crowd);
        decision.port = (uint16_t)(1000 + model->crowd++);
        decision.kind = DECISION_ALLOW_TEMPORARY;
        decision.seconds_left = 1;
        if (is_decided)
            HOLDS(grant_table_apply(&model->grants, &decision, model->now) != GRANT_TABLE_CONFLICT);
        else
            grant_table_raise(&model->grants, &decision.host, decision.port, NULL, decision.id, model->now);
    }
}

static void reload(struct model *model, bool prompts)
{
    struct policy policy;

    keys_init_policy(&policy);
    policy.approval = prompts ? APPROVAL_PROMPT : APPROVAL_DENY;
    grant_table_withdraw_needless(&model->grants, &policy);
    HOLDS(prompts || grant_table_count_undecided(&model->grants) == 0);
}

static void step(struct model *model, struct slice *input)
{
    uint8_t operation = target_take_byte(input);
    size_t name = target_take_byte(input) % NAMES;
    struct decision decision = subject_of(name, target_take_byte(input) % 4);
    uint8_t amount = target_take_byte(input);

    decision.kind = decision_parse_kind(decision_kind_words[(uint8_t)(operation - '0') % DECISION_NONE]);
    decision.seconds_left = amount;
    if (operation >= '0' && operation <= '4') {
        rule(model, &model->warrants[name], &decision);
    } else if (operation == 'a' &&
               !grant_table_find(&model->grants, &decision.host, decision.port, NULL, model->now)) {
        grant_table_raise(&model->grants, &decision.host, decision.port, NULL, decision.id, model->now);
    } else if (operation == 'f') {
        grant_table_forget_decisions(&model->grants);
        memset(model->warrants, 0, sizeof model->warrants);
    } else if (operation == 'r') {
        reload(model, amount % 2);
    } else if (operation == 'c') {
        add_crowd(model, amount == '!' && name == 3 && model->may_fill ? GRANT_TABLE_ENTRIES_MAX : amount,
                  name % 2);
    } else {
        model->now += 250 * (uint64_t)amount;
    }
}

void target_run(struct slice input)
{
    struct model model = {{.remembers_denials = target_take_byte(&input) % 2, .grant_ttl = GRANT_TTL},
                          .now = 1};

    model.may_fill = slice_hash(input) % 256 == 0;
    while (input.length > 0) {
        step(&model, &input);
        for (size_t name = 0; name < NAMES; name++) {
            struct decision subject = subject_of(name, 0);
            struct verdict verdict = decision_verdict(in_force(&model, &subject), &subject.host);
            HOLDS((verdict.reason == REASON_NONE) == (model.now < model.warrants[name].allows_until));
            HOLDS(verdict.reason || hostname_may_be_public(&subject.host));
        }
        HOLDS(model.grants.count <= GRANT_TABLE_ENTRIES_MAX);
    }
    grant_table_free(&model.grants);
}
