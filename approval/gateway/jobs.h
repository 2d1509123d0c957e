/* Work that is too slow for the loop, and so runs on another thread. */
#pragma once

#include "base/list.h"

#include <stdatomic.h>
#include <uv.h>

/* Set the first three, and leave the rest zero. */
struct job {
    void (*run)(struct job *job);     /* on the other thread, unless it is cancelled first */
    void (*on_done)(struct job *job); /* on the loop, in any case. It frees the job. */
    bool reads_logs;                  /* such jobs take turns, and so leave threads for the others */

    atomic_bool is_cancelled;
    uv_work_t work;
    struct link link;
    struct jobs *jobs;
};

struct jobs {
    uv_loop_t *loop;
    struct link readers; /* the first runs */
};

void jobs_init(struct jobs *jobs, uv_loop_t *loop);

void jobs_add(struct jobs *jobs, struct job *job);

/* The loop must then run. */
void jobs_cancel_readers(struct jobs *jobs);
