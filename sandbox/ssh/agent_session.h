/*
 * Decides which requests of one connection may reach the operator's ssh agent. The client must first bind the
 * connection to an ssh session, with the signature of an allowed host, as OpenSSH does since 8.9. After that
 * it may list the keys, and have a login to that session signed. Nothing else passes.
 */
#pragma once

#include "base/string_list.h"

#define AGENT_SESSION_KEY_MAX (4 * KIB)

/* Set the first, and leave the rest zero. */
struct agent_session {
    struct string_list host_keys; /* in base64 */
    char host_key[AGENT_SESSION_KEY_MAX];
    size_t host_key_length;
    char id[64];
    size_t id_length; /* 0 until it is bound */
};

/* `request` is without its length. */
MUST_USE bool agent_session_admits(struct agent_session *session, struct slice request);
