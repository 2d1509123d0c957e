/* What a way of building sandboxes has to do. */
#pragma once

#include "channel/sidecar_link.h"
#include "sandbox/execution.h"
#include "sandbox/spec.h"

/* A sandbox, as the launcher prepares it and its supervisor keeps it. */
struct sandbox {
    struct spec *spec; /* a reload changes its policy */
    const struct backend *backend;
    void *backend_data; /* from `prepare`, in the arena */
    struct sandbox_state state;
    int alive_lock;
    struct sidecar_link sidecar;
    json_t *tls_setup; /* for the sidecar's setup, which takes it: the authority's key is kept nowhere else */
    int init_socket;   /* to PID 1, as init/protocol.h describes. It closes when the sandbox has ended. */
};

struct backend {
    const char *name;

    /* Checks what it can without making the sandbox, and adds its own mounts and parts to the spec. */
    bool (*prepare)(struct sandbox *sandbox, struct error *error);

    /* After `prepare`: whether it can mount this path of the host. */
    bool (*can_mount)(const struct sandbox *sandbox, const char *path);

    /* In the supervisor. `stop` and `clear` follow even a failed start. */
    bool (*start)(struct sandbox *sandbox, struct error *error);

    /* Ends every process. Returns whether `clear` may go on after the launcher has returned. */
    bool (*stop)(struct sandbox *sandbox);

    /* Removes the rest. */
    bool (*clear)(struct sandbox *sandbox, struct error *error);

    /* Stops every process, or lets them go on. */
    bool (*freeze)(struct sandbox *sandbox, bool is_frozen, struct error *error);

    /* Puts a hidden mount's stand-in on its target again. NULL if the backend cannot. */
    bool (*hide_again)(struct sandbox *sandbox, const struct mount *mount);

    execution_backend *execute;

    /* For a sandbox whose supervisor is gone. */
    bool (*remove_remains)(const struct sandbox_state *state, struct error *error);
};

/* Puts into the state what it shows of the spec's policy, and the digest. */
void backend_note_policy(struct sandbox *sandbox);

/* The channel's setup message, for the backend to complete. It has no published port yet. */
json_t *backend_sidecar_setup(struct sandbox *sandbox);
void backend_add_port(json_t *setup, const char *listen, uint16_t inside);

/* Notes on which port of the host the next of the spec's ports can be reached. */
void backend_note_published(struct sandbox *sandbox, uint16_t port);

/* For a sandbox with no cgroup to freeze: its init stops every other process, again and again. */
MUST_USE bool backend_freeze_by_signals(struct sandbox *sandbox, bool is_frozen, struct error *error);

/* Ends the link, and passes on a sidecar's complaints. */
void backend_end_sidecar(struct sandbox *sandbox);
