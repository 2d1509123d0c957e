/* One command in a sandbox, from the caller's side: its announcement and its outcome. */
#pragma once

#include "sandbox/control/operation.h"
#include "sandbox/files/stopped_writes.h"

enum execution_menu_result {
    EXECUTION_MENU_CLOSED,
    EXECUTION_MENU_PASSES_KEY, /* it was pressed again, and so is for the command */
};

/* Asks the person at the terminal about the sandbox's requests. It runs in a process of its own. */
typedef enum execution_menu_result execution_menu(const struct sandbox_state *state);

/* Set the first eight, as needed, and leave the rest zero. */
struct execution {
    struct string_list command;
    struct string_list variables;
    const char *folder;       /* to start in; NULL for the sandbox's usual one */
    uint32_t timeout;         /* in seconds; 0 for none */
    struct string_list shown; /* what the log and the block list see, if that is not `command` */
    bool is_for_a_model;      /* it gets no hints about the host, and does not wait for a frozen sandbox */
    bool ends_the_sandbox;    /* it is the only one */
    execution_menu *menu;     /* needed if there may be a terminal */

    const struct sandbox_state *state;
    bool has_terminal;
    int signals; /* delivers those for the command, and SIGWINCH, SIGCHLD and SIGIO */
    struct operation operation;
    struct stopped_writes stopped_writes;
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
