/* Asks the system's name servers, through c-ares on the libuv loop. It keeps no answers and judges none. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "net/socket_address.h"
#include "policy/hostname.h"

#include <sys/stat.h>
#include <uv.h>

#define DNS_ADDRESSES_MAX 256

struct dns_answer {
    const char *failure; /* NULL, or why there are no addresses */
    struct address_list addresses;
    uint32_t ttl;
};

struct dns_question {
    void (*on_answer)(struct dns_question *question, const struct dns_answer *answer);
};

struct dns_client {
    struct ares_channeldata *channel;
    const union socket_address *server; /* NULL for those of resolv.conf */
    struct stat resolv_conf;            /* as the channel read it */
    size_t open_questions;
    struct link watches; /* one for each socket of the channel */
    int unwatched_fd;    /* one for which there was no memory, if it has events */
    int unwatched_events;
    uv_timer_t timer;
};

/* For all clients that start later, where someone who is not trusted can write /etc/hosts. */
void dns_client_ignore_hosts_file(void);

/* `server` must outlive the client. */
MUST_USE bool dns_client_start(struct dns_client *client, uv_loop_t *loop, const union socket_address *server,
                               struct error *error);

/* Asks for exactly this name. on_answer runs once, perhaps before this returns; it cannot be cancelled. */
void dns_client_ask(struct dns_client *client, const struct hostname *name, struct dns_question *question);

/* Fails the open questions. */
void dns_client_stop(struct dns_client *client);
