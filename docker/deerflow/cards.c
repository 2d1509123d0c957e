#include "docker/deerflow/cards.h"

#include "base/clock.h"

#define RETRY_MS 1000
#define BY "DeerFlow"

static struct decision decision_on(const struct request *request, enum decision_kind kind)
{
    struct decision decision = request->decision;

    decision.kind = kind;
    return decision;
}

int cards_withdraw_stale(struct channel_link *link)
{
    for (struct request *request; (request = requests_next_stale(&link->requests));) {
        uint64_t now = clock_ms(CLOCK_BOOTTIME);

        if (now < request->stale_at)
            return (int)(request->stale_at - now);
        if (!link_decide(link, decision_on(request, DECISION_REVOKE), "nobody (a retry gets a new card)"))
            return RETRY_MS;
        request->state = REQUEST_WITHDRAWN;
    }
    return -1;
}

/* The sidecar forgets a denial, so a retry raises it anew. */
bool cards_drop(struct channel_link *link, struct request *request, const char *by)
{
    if (!link_decide(link, decision_on(request, DECISION_DENY), by))
        return false;
    request->state = REQUEST_DROPPED;
    return true;
}

/* NULL if the sidecar does not answer. */
static struct request *offer(struct channel_link *link, struct decision decision)
{
    return link_decide(link, decision, BY) && link_sync(link)
               ? requests_find(&link->requests, decision.id.text)
               : NULL;
}

/* As in DeerFlow, a denial takes no grant away, and a later grant replaces an earlier one. */
bool cards_decide(struct channel_link *link, struct decision decision)
{
    struct request *request = offer(link, decision);

    if (!request || request->decision.kind == decision.kind)
        return request != NULL;
    const struct request *holder = requests_find_holder(&link->requests, request);
    bool is_so_already =
        decision.kind == DECISION_DENY || (decision.kind == DECISION_ALLOW_SANDBOX && holder &&
                                           holder->decision.kind == DECISION_ALLOW_SANDBOX);

    if (is_so_already && link_record(link, decision, BY))
        request->decision.kind = decision.kind;
    else if (!is_so_already && holder &&
             link_decide(link, decision_on(holder, DECISION_REVOKE), BY " (a later card)"))
        request = offer(link, decision);
    return request && request->decision.kind == decision.kind;
}
