#pragma once

#include <stdint.h>

/*
 * The link by which a sidecar asks its supervisor for a connection to a port of the host's loopback. It is a
 * SOCK_SEQPACKET socket. The answer repeats the question, and has a socket unless the port cannot be had.
 */

#define HOST_LINK_PATH "/host.sock" /* as the sidecar sees it */
#define HOST_LINK_QUESTIONS_MAX 64  /* that are unanswered */

enum host_link_outcome {
    HOST_LINK_CONNECTING,
    HOST_LINK_NOT_LISTENING,
    HOST_LINK_FORBIDDEN,
    HOST_LINK_FAILED,
};

struct host_link_message {
    uint64_t id;
    uint32_t port;
    uint32_t outcome; /* of an answer */
};
