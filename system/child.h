/* Other programs: started with an argv, never a shell, and with only the descriptors that they are given. */
#pragma once

#include "base/string_list.h"

#include <sys/types.h>

/* In `fds`, besides descriptors: */
enum {
    CHILD_NOTHING = -1,  /* /dev/null */
    CHILD_CAPTURED = -2, /* for its standard output or error, to be read when it has ended */
};

#define CHILD_TIMEOUT_MS 600000

struct child_plan {
    struct string_list argv; /* the first is a path */
    const char *const *environment;
    const int *fds; /* they become its 0, 1, 2 and so on */
    size_t fd_count;
    bool shares_terminal; /* otherwise it gets a session of its own, which Ctrl-C does not reach */
    bool dies_with_us;
    bool ends_its_group; /* what it leaves in its process group is killed when it is finished */
    bool starts_stopped; /* before it runs anything, until it gets SIGCONT */
    const char *folder;  /* NULL for ours */

    /* If set, it runs this in place of a program, and ends with its result. */
    int (*function)(void *context);
    void *context;
};

/* All zeros is no child. */
struct child {
    pid_t pid;
    int captured[3];
    bool ends_its_group;
};

struct child_result {
    int status; /* as a shell gives it */
    const char *output;
    const char *errors; /* on one line */
    bool is_output_cut; /* at a NUL */
};

/* A program that cannot be run ends with 127. If not even a process can be made, the result says so. */
struct child child_start(const struct child_plan *plan);

/* Waits for it, and leaves no child. If it has not ended in time, it is killed, and its errors say so. */
struct child_result child_finish(struct child *child, int timeout_ms);

bool child_has_ended(const struct child *child);

/* Waits until `fd` is readable. False if the time has run out, or the child has ended without a word. */
bool child_await_input(const struct child *child, int fd, int timeout_ms);

/* Runs it with both outputs captured, for up to CHILD_TIMEOUT_MS. */
struct child_result child_run(struct string_list argv, const char *const *environment);

/* Ends the process if it cannot make one. `type` is SOCK_STREAM or SOCK_SEQPACKET. */
void child_socket_pair(int type, int *ours, int *theirs);

/* For a fork that runs no program: closes all else, and makes its standard streams /dev/null. Returns the new
 * number. */
int child_keep_only(int fd);
