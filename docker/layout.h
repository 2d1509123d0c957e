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
#include "docker/workload_user.h"
#include "sandbox/spec.h"

/* Where the sidecar listens for the first published port. */
#define RELAY_FIRST_PORT 20000
#define METRICS_PORT 19999

struct layout {
    const struct spec *spec;
    struct engine engine;
    struct engine_facts facts;
    struct workload_user user;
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

/* The name of a container, a network or the volume. */
const char *layout_name(const char *sandbox, const char *instance, const char *role);
const char *layout_name_of(const struct layout *layout, const char *role);

json_t *layout_labels_of(const struct layout *layout, const char *role);

/* NAME=VALUE under names that mean nothing to init, which gives them back to the command. */
struct string_list layout_hide_variables(struct string_list variables);

/* By the runtime's name. It chooses how the workload is started and proved, and never whether it is proved.
 */
bool layout_is_gvisor(const char *runtime);
bool layout_has_gvisor(const struct layout *layout);
