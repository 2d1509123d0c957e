/* The operator's exceptions: one host and port each, which may be private, and need not be 443 or 80. */
#pragma once

#include "base/string_list.h"
#include "policy/problems.h"
#include "policy/target.h"

#define SERVICES_MAX 256
#define SERVICE_RANGES_MAX 16

/* What a connection carries. */
enum protocol {
    PROTOCOL_TLS,
    PROTOCOL_HTTP,
    PROTOCOL_OTHER,  /* any bytes: only a `tcp` service takes it */
    PROTOCOL_TUNNEL, /* a CONNECT, which asks for whatever its port is open for */
};

/* How each but the last is written, in order, and then NULL. */
extern const char *const service_protocol_words[];

struct service {
    struct host_text host;
    uint16_t port;
    enum protocol protocol;
    const char *file; /* as for a rule: see ruleset.h */
    uint32_t line;
    bool is_literal;    /* its host is its one range */
    size_t range_count; /* without any, its addresses must be public */
    struct address_range ranges[SERVICE_RANGES_MAX];
};

/* All zeros is empty. They are kept in order of host and port. */
struct services {
    struct service *items;
    size_t count;
};

/* Each reports a mistake at `place`, with its cure. The host comes first. */
void service_set_host(struct service *service, struct slice text, struct problems *problems,
                      struct place place);
void service_add_range(struct service *service, struct slice text, struct problems *problems,
                       struct place place);
void service_add(struct services *services, const struct service *service, struct problems *problems,
                 struct place place);

/* [PROTOCOL://]HOST:PORT[=CIDR[,CIDR]...] */
void service_add_text(struct services *services, struct slice text, struct problems *problems);

/* For a service that does not say. */
enum protocol service_usual_protocol(uint16_t port);

/* In the form of the flag. */
struct service_text {
    char text[sizeof(struct host_text) + 32 + SERVICE_RANGES_MAX * sizeof(struct address_text)];
};
struct service_text service_format(const struct service *service);

const struct service *service_find(const struct services *services, const struct target *target);

/* The first whose host is the target's with one of these domains after it, as a resolver's search finds it.
 */
const struct service *service_search(const struct services *services, const struct target *target,
                                     struct string_list domains);
