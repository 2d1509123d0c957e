/* What the supervisor says on the channel after the setup. */
#pragma once

#include "common/lines.h"
#include "proxy/proxy.h"

/* Set `on_lost`, and leave the rest zero. */
struct orders {
    void (*on_lost)(struct orders *orders); /* the channel has ended, or has stopped making sense */
    struct proxy *proxy;
    struct endpoint *input;
    struct lines lines;
};

/* False with errno set. */
MUST_USE bool orders_start(struct orders *orders, struct proxy *proxy);

/* Safe to repeat. */
void orders_stop(struct orders *orders);
