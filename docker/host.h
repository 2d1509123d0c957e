/* The machine that the engine runs on, which is not ours if the launcher is in a container. */
#pragma once

#include "base/error.h"
#include "docker/engine_facts.h"

struct host {
    struct string_list addresses;
    struct string_list taken;  /* IPv4 ranges, as A/N */
    bool is_around_us;         /* the launcher is in one of this engine's containers */
    struct string_list shared; /* then its mounts: {path here, path on the host, ...} */
};

MUST_USE bool host_survey(struct host *host, const struct engine *engine, const struct engine_facts *facts,
                          const char *init_image, struct error *error);

/* The engine's name for a path of ours. NULL if it has none. */
const char *host_path(const struct host *host, const char *path);
