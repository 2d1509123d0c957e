#pragma once

#include "proxy/frontends/listener.h"
#include "proxy/inside/name_server.h"

/*
 * The front end for clients that ignore the proxy. The address that a client has connected to stands for a
 * name, and from there on its stream is a tunnel like that of a CONNECT.
 */

struct transparent {
    struct frontend frontend;
    struct listener listener;
    struct name_server names;
    bool is_redirected; /* as in a pod, where NAT brings it every connection */
};

/* Takes over the listener. `names` is started by the caller. The error is only the cause. */
MUST_USE bool transparent_start(struct transparent *transparent, struct proxy *proxy, int listener,
                                struct error *error);
