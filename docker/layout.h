/*
 * What one sandbox is made of:
 *
 *     workload ══ holder ── inner network ── sidecar ── outer network ── the internet
 *
 * The workload shares the holder's network namespace, which the holder has sealed. In mode `open` the
 * workload is on Docker's own bridge, and the holder only lends it postern-init.
 */
#pragma once

#include "docker/host.h"
#include "docker/image.h"
#include "sandbox/spec.h"

/* Where the sidecar listens for the first published port. */
#define RELAY_FIRST_PORT 20000
#define METRICS_PORT 19999

struct layout {
    const struct spec *spec;
    struct engine engine;
    struct host host;
    struct image workload_image;
    struct image sidecar_image;
    struct image init_image;   /* the sidecar's, unless that is a pinned one with another version of init */
    struct string_list labels; /* NAME=VALUE */

    /* Filled in by networks_create. */
    const char *sidecar_inner;
    const char *sidecar_outer;
    const char *holder_address;
};

/* The name of a container or a network. */
static inline const char *layout_name(const char *sandbox, const char *instance, const char *role)
{
    return arena_format("postern-%s-%.8s-%s", sandbox, instance, role);
}

static inline const char *layout_name_of(const struct layout *layout, const char *role)
{
    return layout_name(layout->spec->identity.sandbox, layout->spec->identity.instance.text, role);
}

/* The flags that give a container or a network its labels. */
static inline void layout_add_labels(const struct layout *layout, struct string_list *argv, const char *role)
{
    for (size_t i = 0; i < layout->labels.count; i++)
        STRING_LIST_ADD(argv, "--label", layout->labels.items[i]);
    STRING_LIST_ADD(argv, "--label", arena_format(LABEL "role=%s", role));
}
