#include "proxy/origin/resolver.h"

#include "base/clock.h"

#include <string.h>
#include <time.h>

#define ANSWERS_MAX 1024
#define LOOKUPS_MAX 1024
#define TTL_MAX 3600

/* A lookup in progress, and then its answer. Failures are not kept. */
struct entry {
    struct resolver *resolver;
    struct hostname name;
    struct link in_bucket;
    struct dns_question question;
    struct link waiters;
    struct link in_answered;
    struct address *addresses; /* NULL until it is answered */
    size_t address_count;
    uint64_t expires_at;
};

static struct link *bucket_of(struct resolver *resolver, const struct hostname *name)
{
    return &resolver->buckets[slice_hash(hostname_slice(name)) % RESOLVER_BUCKETS];
}

static struct entry *find(struct resolver *resolver, const struct hostname *name)
{
    struct link *bucket = bucket_of(resolver, name);

    for (struct link *link = bucket->next; link != bucket; link = link->next) {
        struct entry *entry = CONTAINER_OF(link, struct entry, in_bucket);
        if (hostname_equals(&entry->name, name))
            return entry;
    }
    return NULL;
}

static void forget(struct entry *entry)
{
    if (entry->addresses)
        entry->resolver->answered_count--;
    list_remove(&entry->in_bucket);
    list_remove(&entry->in_answered);
    free(entry->addresses);
    free(entry);
}

static void forget_oldest(struct resolver *resolver)
{
    forget(CONTAINER_OF(list_pop(&resolver->answered), struct entry, in_answered));
}

static bool remember(struct entry *entry, const struct dns_answer *answer)
{
    struct resolver *resolver = entry->resolver;
    size_t size = answer->addresses.count * sizeof *entry->addresses;

    if (answer->failure || answer->ttl == 0 || !(entry->addresses = malloc(size)))
        return false;
    memcpy(entry->addresses, answer->addresses.items, size);
    entry->address_count = answer->addresses.count;
    entry->expires_at =
        clock_ms(CLOCK_BOOTTIME) + 1000 * (uint64_t)(answer->ttl < TTL_MAX ? answer->ttl : TTL_MAX);
    if (resolver->answered_count == ANSWERS_MAX)
        forget_oldest(resolver);
    list_append(&resolver->answered, &entry->in_answered);
    resolver->answered_count++;
    return true;
}

static void on_answer(struct dns_question *question, const struct dns_answer *answer)
{
    struct entry *entry = CONTAINER_OF(question, struct entry, question);
    struct refusal refusal = answer->failure ? refusal_of(REASON_DNS_FAILURE, answer->failure) : NO_REFUSAL;

    for (struct link *link; (link = list_pop(&entry->waiters));) {
        struct resolver_waiter *waiter = CONTAINER_OF(link, struct resolver_waiter, link);
        waiter->on_done(waiter, refusal, answer->addresses);
    }
    if (!remember(entry, answer))
        forget(entry);
}

static void look_up(struct resolver *resolver, const struct hostname *name, struct resolver_waiter *waiter)
{
    struct entry *entry = resolver->client.open_questions < LOOKUPS_MAX ? malloc(sizeof *entry) : NULL;

    if (!entry) {
        waiter->on_done(waiter, refusal_of(REASON_OVERLOADED, "too many names are being resolved"),
                        (struct address_list){0});
        return;
    }
    *entry = (struct entry){.resolver = resolver, .name = *name, .question.on_answer = on_answer};
    list_init(&entry->waiters);
    list_append(&entry->waiters, &waiter->link);
    list_append(bucket_of(resolver, name), &entry->in_bucket);
    dns_client_ask(&resolver->client, name, &entry->question);
}

void resolver_resolve_configured(struct resolver *resolver, const struct hostname *name,
                                 struct resolver_waiter *waiter)
{
    struct entry *entry = find(resolver, name);

    if (entry && entry->addresses && clock_ms(CLOCK_BOOTTIME) >= entry->expires_at) {
        forget(entry);
        entry = NULL;
    }
    if (!entry) {
        look_up(resolver, name, waiter);
    } else if (!entry->addresses) {
        list_append(&entry->waiters, &waiter->link);
    } else {
        list_remove(&entry->in_answered);
        list_append(&resolver->answered, &entry->in_answered);
        waiter->on_done(waiter, NO_REFUSAL, (struct address_list){entry->addresses, entry->address_count});
    }
}

void resolver_resolve(struct resolver *resolver, struct allowed_name allowed, struct resolver_waiter *waiter)
{
    INVARIANT(allowed.name != NULL);
    resolver_resolve_configured(resolver, allowed.name, waiter);
}

void resolver_forget(struct resolver *resolver, const struct hostname *name)
{
    struct entry *entry = find(resolver, name);

    if (entry && entry->addresses)
        forget(entry);
}

bool resolver_start(struct resolver *resolver, uv_loop_t *loop, const union socket_address *server,
                    struct error *error)
{
    for (size_t i = 0; i < RESOLVER_BUCKETS; i++)
        list_init(&resolver->buckets[i]);
    list_init(&resolver->answered);
    resolver->answered_count = 0;
    return dns_client_start(&resolver->client, loop, server, error);
}

void resolver_stop(struct resolver *resolver)
{
    dns_client_stop(&resolver->client);
    while (resolver->answered_count > 0)
        forget_oldest(resolver);
}
