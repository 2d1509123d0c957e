#pragma once

#include "system/inside_link.h"

#include <stddef.h>

/* Init's end of the inside link: it makes the sockets that a plan asks for, and hands them to the sidecar. */

struct handover {
    struct inside_plan plan;
    bool is_transparent;
    size_t count;
    struct inside_item items[INSIDE_ITEMS_MAX];
    int fds[INSIDE_ITEMS_MAX];
};

/* False unless it is a plan of this version. */
bool handover_read_plan(int link, struct inside_plan *plan);

/*
 * Reads a plan, carries it out, and answers. It ends the process if it fails. But where connections cannot be
 * made transparent, it only reports a note, with this `obstacle` if that is not NULL.
 */
void handover_serve(int link, const char *obstacle, struct handover *handover);

/* The same answer again, for a sidecar that has restarted. */
bool handover_send(int link, const struct handover *handover);

/* Descriptors in flight count against the user's limit, so this makes the stock of sockets as small as it can
 * be. */
void handover_limit_stock(int link);

/* Sends one unconnected socket, for a published port. False once the sidecar has gone. */
bool handover_stock_socket(int link);
