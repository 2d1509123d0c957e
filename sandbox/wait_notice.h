/* Tells whoever runs `postern run` that a connection waits for them, and where to decide. */
#pragma once

#include "sandbox/spec.h"

/* All zeros to start with. */
struct wait_notice {
    const char *page; /* the link of this user's own gateway, or NULL for another */
    uint64_t minute_began_at;
    unsigned told_in_minute;
};

/* Both lists are the sidecar's, and `before` may be NULL. A sandbox cannot flood the terminal with it. */
void wait_notice_tell(struct wait_notice *notice, const struct spec *spec, const json_t *before,
                      const json_t *now);
