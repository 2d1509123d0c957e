/* The adapter's sidecar, whose audit records go to standard output. */
#pragma once

#include "channel/sidecar_link.h"
#include "docker/deerflow/requests.h"

struct channel_link {
    struct sidecar_link sidecar;
    struct requests requests;
    uint64_t last_sync;
};

#define LINK_SYNC_SECONDS 5

/* Takes over `setup`, and waits until the sidecar listens. */
MUST_USE bool link_start(struct channel_link *link, json_t *setup, struct error *error);

/* Returns once all that the sidecar has done, and was told, is known. False after LINK_SYNC_SECONDS. */
MUST_USE bool link_sync(struct channel_link *link);

/* After the next link_sync the request shows it, unless it has changed nothing in the sidecar. */
MUST_USE bool link_decide(struct channel_link *link, struct decision decision, const char *by);

/* Logs a denial or a lasting grant that the sidecar has not logged, because it has changed nothing there. */
MUST_USE bool link_record(struct channel_link *link, struct decision decision, const char *by);
