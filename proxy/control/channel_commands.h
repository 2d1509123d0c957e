/* What the supervisor says on the channel after the setup. */
#pragma once

#include "proxy/proxy.h"
#include "system/lines.h"

/* Set `on_lost`, and leave the rest zero. */
struct channel_commands {
    void (*on_lost)(struct channel_commands *orders); /* the channel has ended, or has stopped making sense */
    struct proxy *proxy;
    struct transport *input;
    struct lines lines;
};

/* False with errno set. */
MUST_USE bool channel_commands_start(struct channel_commands *orders, struct proxy *proxy);

/* Safe to repeat. */
void channel_commands_stop(struct channel_commands *orders);
