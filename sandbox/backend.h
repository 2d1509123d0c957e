/* What a way of building sandboxes has to do. Each function says why it fails. */
#pragma once

#include "channel/sidecar_link.h"
#include "sandbox/execution.h"
#include "sandbox/spec.h"

/* A sandbox, as its supervisor sees it. */
struct sandbox {
    struct spec *spec; /* a reload changes its policy */
    json_t *record;
    int alive_lock;
    struct sidecar_link sidecar;
    int lifeline;    /* readable once the sandbox has ended */
    int init_socket; /* takes INIT_REQUEST_COMMAND, if commands enter that way; else -1 */
};

struct backend {
    const char *name;

    /* Checks what it can without making the sandbox, and adds its own mounts and parts to the spec. */
    bool (*prepare)(struct spec *spec);

    /* Adds to a new record what `execute` and `remove_remains` will need. May be NULL. */
    void (*describe)(json_t *record);

    /* In the supervisor. The other two follow even a failed start. */
    bool (*start)(struct sandbox *sandbox);

    /* Ends every process. Returns whether `clear` may go on after the launcher has returned. */
    bool (*stop)(struct sandbox *sandbox);

    /* Removes the rest, and returns whether nothing is left. May be NULL. */
    bool (*clear)(struct sandbox *sandbox);

    /* Stops every process, or lets them go on. */
    bool (*freeze)(struct sandbox *sandbox, bool is_frozen);

    /* Returns the command's exit status. */
    int (*execute)(const json_t *record, struct execution *execution);

    /* For a sandbox whose supervisor is gone. May be NULL. */
    bool (*remove_remains)(const json_t *record);
};

/* Records where the spec's port of this index can be reached, as ADDRESS:PORT. */
void backend_note_published(struct sandbox *sandbox, size_t index, const char *address);

/* Ends the link, and passes on a sidecar's complaints. */
void backend_end_sidecar(struct sandbox *sandbox);
