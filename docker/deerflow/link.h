/* The adapter's sidecar, whose audit records go to standard output. */
#pragma once

#include "channel/sidecar_link.h"
#include "docker/deerflow/requests.h"

struct channel_link {
    struct sidecar_link sidecar;
    struct requests requests;
};

/* Takes over `setup`, and waits until the sidecar listens. */
MUST_USE bool link_start(struct channel_link *link, json_t *setup, struct error *error);

/* Returns once all that the sidecar has done, and was told, is known. */
MUST_USE bool link_sync(struct channel_link *link);

/* The request shows it after the next link_sync. */
void link_decide(struct channel_link *link, const struct request *request, enum decision_kind kind,
                 uint32_t seconds, const char *by);
