/* What an engine says of itself. It decides how a sandbox is asked for; only the proof decides whether it
 * starts. */
#pragma once

#include "docker/engine.h"

struct engine_facts {
    const char *name; /* "Docker" or "Podman", whichever command reaches it */
    const char *version;
    const char *architecture; /* as uname has it */
    const char *system;
    const char *default_runtime;
    unsigned cores;
    bool is_podman;
    bool is_desktop;
    bool is_snap;
    bool is_elsewhere; /* on another machine, or in a virtual one */
    bool is_rootless;
    const char *remapped_root; /* UID:GID under userns-remap, or NULL */
    bool has_selinux;
    bool has_apparmor;
    bool may_cut_off_a_start; /* if another container ends meanwhile */

    /* What its cgroups can do. */
    unsigned cgroup_version;
    bool limits_memory;
    bool limits_cpus;
    bool limits_processes;
    bool can_pause;
};

/* Two steps, so that other questions can be asked meanwhile. */
struct engine_call engine_facts_ask(const struct engine *engine);
MUST_USE bool engine_facts_read(struct engine_call *asking, int timeout_ms, struct engine_facts *facts,
                                struct error *error);
