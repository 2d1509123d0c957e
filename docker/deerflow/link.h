/* The adapter's end of the channel. Audit records go to standard output. */
#pragma once

#include "common/lines.h"
#include "docker/deerflow/requests.h"
#include "sandbox/child.h"

/* All zeros before link_start. */
struct channel_link {
    int fd;
    struct child sidecar;
    struct lines input;
    json_int_t taken;
    json_int_t synced;
    bool has_started;
    struct requests requests;
};

/* Takes over `setup`, and waits until the sidecar listens. Says why it fails. */
MUST_USE bool link_start(struct channel_link *link, json_t *setup);

/* Waits for some of the sidecar's output, and deals with it. False at its end, or if it cannot be logged. */
MUST_USE bool link_advance(struct channel_link *link);

/* Returns once all that the sidecar has done, and was told, is known. */
MUST_USE bool link_sync(struct channel_link *link);

/* The request shows it after the next link_sync. */
void link_decide(struct channel_link *link, const struct request *request, enum decision decision,
                 uint32_t seconds, const char *by);

/* Stops the sidecar, logs its last records, and returns its exit status. */
int link_end(struct channel_link *link);
