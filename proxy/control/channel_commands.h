/* The commands that the supervisor sends on the channel after the setup. */
#pragma once

#include "proxy/proxy.h"
#include "system/lines.h"

/* Set `on_lost`, and leave the rest zero. */
struct channel_commands {
    /* The channel has ended, or has sent something invalid. The callee clears the error, which may be empty.
     */
    void (*on_lost)(struct channel_commands *commands, struct error *error);
    struct proxy *proxy;
    struct transport *input;
    struct lines lines;
};

/* Reads them from standard input. */
MUST_USE bool channel_commands_start(struct channel_commands *commands, struct proxy *proxy,
                                     struct error *error);

/* Carries out one line. False, with nothing changed, if it is invalid; only a bad policy adds a cause. */
MUST_USE bool channel_commands_dispatch(struct proxy *proxy, struct slice line, struct error *error);

/* Safe to repeat. */
void channel_commands_stop(struct channel_commands *commands);
