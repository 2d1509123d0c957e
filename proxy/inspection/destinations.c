#include "proxy/inspection/destinations.h"

#include <openssl/ssl.h>

struct destination *destinations_find(struct destinations *destinations, const struct destination *key)
{
    for (struct link *link = destinations->all.previous; link != &destinations->all; link = link->previous) {
        struct destination *known = CONTAINER_OF(link, struct destination, in_list);

        if (hostname_equals(&known->host, &key->host) && known->port == key->port &&
            known->has_tls == key->has_tls && known->has_address == key->has_address &&
            (!key->has_address || memcmp(&known->address, &key->address, sizeof key->address) == 0))
            return known;
    }
    return NULL;
}

struct destination *destinations_use(struct destinations *destinations, const struct destination *key)
{
    struct destination *destination = destinations_find(destinations, key);

    if (destination) {
        destinations->unused_count -= destination->users == 0;
        list_remove(&destination->in_list);
    } else if ((destination = malloc(sizeof *destination))) {
        *destination = *key;
        list_init(&destination->origins);
    } else {
        return NULL;
    }
    list_append(&destinations->all, &destination->in_list);
    destination->users++;
    return destination;
}

static void forget(struct destinations *destinations, struct link *link)
{
    struct destination *destination = CONTAINER_OF(link, struct destination, in_list);

    list_remove(link);
    SSL_SESSION_free(destination->session);
    free(destination);
    destinations->unused_count--;
}

static struct link *oldest_unused(struct destinations *destinations)
{
    struct link *link = destinations->all.next;

    while (CONTAINER_OF(link, struct destination, in_list)->users > 0)
        link = link->next;
    return link;
}

void destinations_release(struct destinations *destinations, struct destination *destination)
{
    if (--destination->users == 0 && ++destinations->unused_count > DESTINATIONS_UNUSED_MAX)
        forget(destinations, oldest_unused(destinations));
}

void destinations_free(struct destinations *destinations)
{
    for (struct link *link = destinations->all.next, *next; destinations->unused_count > 0; link = next) {
        next = link->next;
        forget(destinations, link);
    }
}
