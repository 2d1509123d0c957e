/* One command in a sandbox, from the caller's side: its announcement, its signals and its outcome. */
#pragma once

#include "sandbox/control/operation.h"

/* Set the first five, as needed, and leave the rest zero. */
struct execution {
    struct string_list command;
    struct string_list variables;
    uint32_t timeout;         /* in seconds; 0 for none */
    struct string_list shown; /* what the log and the block list see, if that is not `command` */
    bool is_for_a_model;      /* it gets no hints about the host, and does not wait for a frozen sandbox */

    bool has_terminal;
    int signals; /* readable when execution_next_signal has something */
    struct operation operation;
    bool is_abandoned; /* the backend must return now */
    bool
        is_lost; /* set by the backend: the command's watcher may have been killed before the command ended */
};

/* A backend's part. Returns the command's exit status, and adds to the error if that is Postern's own. */
typedef int execution_backend(const struct sandbox_state *state, struct execution *execution,
                              struct error *error);

/* Runs it with this process's streams and signals. It returns as a backend does. */
int execution_run(struct execution *execution, const struct sandbox_state *state, execution_backend *execute,
                  struct error *error);

/* For the backend. Waits, and gives a signal to pass on, SIGWINCH, or 0 for nothing. */
int execution_next_signal(struct execution *execution);
