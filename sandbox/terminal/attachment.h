/* Stays with a command while it runs: carries its streams and signals, and shares the terminal with it. */
#pragma once

#include "sandbox/execution.h"
#include "sandbox/terminal/streams.h"

/* The backend's way to the command. */
struct attachment_peer {
    void *context;
    int fd; /* becomes readable when the command has ended; -1 if SIGCHLD tells of that */
    bool (*has_ended)(void *context);
    void (*send_signal)(void *context,
                        int number); /* SIGWINCH says that its terminal has a new size already */
};

/* Returns once the command has ended or is abandoned, with the streams closed. False if output was lost. */
MUST_USE bool attachment_run(struct execution *execution, struct streams *streams,
                             struct attachment_peer peer, struct error *error);
