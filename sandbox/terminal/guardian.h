/* A process that restores the terminal if Postern is killed while a command has it. */
#pragma once

#include "sandbox/terminal/screen.h"

#include <sys/types.h>
#include <termios.h>

/* In memory that both processes share. */
struct guarded_terminal {
    struct termios usual_modes;
    struct termios raw_modes;
    struct screen screen;
    bool has_title;   /* of Postern's, over the one that it has saved */
    bool is_restored; /* so nothing is left to do */
};

struct guardian {
    struct guarded_terminal *terminal;
    pid_t pid;
    int socket;
};

struct guardian guardian_start(void);

/* What the guardian would do. */
void guardian_restore(struct guarded_terminal *terminal);

void guardian_stop(struct guardian *guardian);

/* Writes all of it to the terminal. */
void guardian_write(struct slice bytes);
