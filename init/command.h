/* Starts a command and stays beside it: passes signals on, and learns how it ended. */
#pragma once

#include "init/protocol.h"

#include <sys/types.h>

struct command {
    char **words;
    int streams[3];
    uint64_t number;     /* its mark, by which PID 1 can end it; 0 for none */
    bool takes_terminal; /* its standard input is a terminal, where it runs in the foreground */
};

/* Blocks every signal, and returns a descriptor that delivers them. */
int command_catch_signals(void);

/*
 * Runs it in a process group of its own, and reports a failure to start on its standard error. `signals` is
 * from command_catch_signals. `client` is -1, or a socket that brings more signals. */
struct command_result command_run(const struct command *command, int signals, int client);

/* Starts it in the background, with its output in BACKGROUND_LOG. */
void command_start_in_background(char **words);

/* Reads `signals` and reaps, as PID 1 must. */
void command_reap(int signals);
