/*
 * Requests and decisions, as a sequence of operations. Each is four bytes: what, which name, which id, and an
 * amount.
 */
#include "fuzz/target.h"
#include "policy/ledger.h"

#include <stdio.h>
#include <string.h>

#define GRANT_TTL 60
#define NAMES 4

/* What the rulings so far could justify at most, for one name. */
struct warrant {
    uint64_t allows_until;
};

struct world {
    struct ledger ledger;
    struct warrant warrants[NAMES];
    uint64_t now;
    unsigned crowd;
    bool may_fill; /* which is slow */
};

static struct ruling subject_of(size_t name, unsigned id)
{
    static const char *const names[NAMES] = {"a.test", "a.test", "b.test", "printer.local"};
    struct ruling ruling = {.port = name == 1 ? PORT_HTTP : PORT_HTTPS};
    char text[sizeof ruling.id.text];

    snprintf(text, sizeof text, "%032x", id);
    HOLDS(hostname_parse(slice_of(names[name]), &ruling.host) == HOSTNAME_VALID &&
          ledger_parse_id(slice_of(text), &ruling.id));
    return ruling;
}

static enum decision in_force(struct world *world, const struct ruling *subject)
{
    const struct ledger_entry *entry = ledger_find(&world->ledger, &subject->host, subject->port, world->now);

    return entry ? entry->decision : DECISION_NONE;
}

static void rule(struct world *world, struct warrant *warrant, const struct ruling *ruling)
{
    const struct ledger_entry *entry = ledger_find(&world->ledger, &ruling->host, ruling->port, world->now);
    bool is_its_own = entry && ledger_is_same_id(&entry->id, &ruling->id);
    enum decision before = in_force(world, ruling);
    enum ledger_result result = ledger_apply(&world->ledger, ruling, world->now);
    enum decision after = in_force(world, ruling);

    if (result == LEDGER_APPLIED)
        warrant->allows_until =
            ruling->decision == DECISION_ALLOW_SANDBOX ? UINT64_MAX
            : ruling->decision == DECISION_ALLOW_TEMPORARY
                ? world->now +
                      1000 * (uint64_t)(ruling->seconds_left < GRANT_TTL ? ruling->seconds_left : GRANT_TTL)
                : 0;
    HOLDS(result == LEDGER_APPLIED || after == before);
    HOLDS(before == DECISION_NONE || after == before || (ruling->decision == DECISION_REVOKE && is_its_own));
    HOLDS(!(ruling->decision == DECISION_REVOKE && is_its_own) || after == DECISION_NONE);
    HOLDS(ledger_apply(&world->ledger, ruling, world->now) != LEDGER_APPLIED &&
          in_force(world, ruling) == after);
}

/* Other names, to bring the ledger to its limits. */
static void add_crowd(struct world *world, size_t count, bool is_decided)
{
    for (; count > 0 && world->crowd < LEDGER_ENTRIES_MAX + 64; count--) {
        struct ruling ruling = subject_of(2, 1000 + world->crowd);
        ruling.port = (uint16_t)(1000 + world->crowd++);
        ruling.decision = DECISION_ALLOW_TEMPORARY;
        ruling.seconds_left = 1;
        if (is_decided)
            HOLDS(ledger_apply(&world->ledger, &ruling, world->now) != LEDGER_CONFLICT);
        else
            ledger_raise(&world->ledger, &ruling.host, ruling.port, ruling.id, world->now);
    }
}

static void reload(struct world *world, bool prompts)
{
    struct policy policy;

    policy_init(&policy);
    policy.approval = prompts ? APPROVAL_PROMPT : APPROVAL_DENY;
    ledger_withdraw_needless(&world->ledger, &policy);
    HOLDS(prompts || ledger_count_undecided(&world->ledger) == 0);
}

static void step(struct world *world, struct slice *input)
{
    uint8_t operation = target_take_byte(input);
    size_t name = target_take_byte(input) % NAMES;
    struct ruling ruling = subject_of(name, target_take_byte(input) % 4);
    uint8_t amount = target_take_byte(input);

    ruling.decision = ledger_parse_decision(ledger_decision_words[operation % DECISION_NONE]);
    ruling.seconds_left = amount;
    if (operation >= '0' && operation <= '3') {
        rule(world, &world->warrants[name], &ruling);
    } else if (operation == 'a' && !ledger_find(&world->ledger, &ruling.host, ruling.port, world->now)) {
        ledger_raise(&world->ledger, &ruling.host, ruling.port, ruling.id, world->now);
    } else if (operation == 'f') {
        ledger_forget_decisions(&world->ledger);
        memset(world->warrants, 0, sizeof world->warrants);
    } else if (operation == 'r') {
        reload(world, amount % 2);
    } else if (operation == 'c') {
        add_crowd(world, amount == '!' && name == 3 && world->may_fill ? LEDGER_ENTRIES_MAX : amount,
                  name % 2);
    } else {
        world->now += 250 * (uint64_t)amount;
    }
}

void target_run(struct slice input)
{
    struct world world = {{.remembers_denials = target_take_byte(&input) % 2, .grant_ttl = GRANT_TTL},
                          .now = 1};

    world.may_fill = slice_hash(input) % 256 == 0;
    while (input.length > 0) {
        step(&world, &input);
        for (size_t name = 0; name < NAMES; name++) {
            struct ruling subject = subject_of(name, 0);
            struct verdict verdict = ledger_verdict(in_force(&world, &subject), &subject.host);
            HOLDS((verdict.reason == REASON_NONE) == (world.now < world.warrants[name].allows_until));
            HOLDS(verdict.reason || hostname_may_be_public(&subject.host));
        }
        HOLDS(world.ledger.count <= LEDGER_ENTRIES_MAX);
    }
    ledger_free(&world.ledger);
}
