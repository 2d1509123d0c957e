/* The connections and requests of a sandbox that were refused or failed while a command ran, from its log. */
#pragma once

#include "policy/reason.h"
#include "sandbox/log/log_tail.h"
#include "sandbox/state.h"

#define REFUSALS_ROWS_MAX 10

/* Those with one host, port, reason, method and request id. The rest is of the first. Its texts are in the
 * arena, and may be empty. */
struct refusals_row {
    const char *host;
    uint16_t port;
    const char *method; /* only of a single request */
    const char *path;   /* if the log has it */
    const char *reason_word;
    enum reason reason; /* REASON_NONE if this Postern does not know the word */
    uint64_t count;

    bool was_cut; /* after it had been allowed */
    bool is_of_a_service;
    const char *detail;
    const char *request_id;
    const char *rule;
    const char *address;
    const char *address_class;
    const char *answers;
};

struct refusals {
    struct refusals_row rows[REFUSALS_ROWS_MAX];
    size_t row_count;
    bool has_requests;
    uint16_t host_ports[REFUSALS_ROWS_MAX]; /* refused on the sandbox's loopback, while the host listened on
                                               them */
    size_t host_port_count;
    uint64_t without_a_row;
    uint64_t unwritten; /* in a flood, and only counted */
    uint64_t learned;   /* not refused, but only because learning is on */
    uint64_t learned_requests;
    const char *misplaced_secret; /* the first whose placeholder went out where nothing is swapped; or NULL */
};

/* Finishes the tail. It leaves out what the sandbox's quiet rules have denied. */
struct refusals refusals_collect(struct log_tail *tail, const struct sandbox_state *state);
