/*
 * Joins a command to the caller's standard streams. Only an input pipe is handed over as
 * it is: a terminal could be typed into, a file reopened for writing, a socket connected elsewhere, and an
 * output pipe held open by a process that stays behind.
 */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

#include <poll.h>
#include <stdbool.h>

#define STREAM_COUNT 3

/* Copies from one descriptor to another. `from` is -1 when there is nothing (more) to do. */
struct stream {
    int from;
    int to;
    int error;         /* of a write, other than to a reader that has gone */
    bool is_to_a_pipe; /* which takes PIPE_BUF bytes without blocking, once it is writable */
    size_t start;
    size_t end;
    char bytes[32 * KIB];
};

/* Sees what has been read for stream `number`, and returns whether to pass it on. */
typedef bool streams_filter(void *context, int number, struct slice bytes);

struct streams {
    struct stream each[STREAM_COUNT];
    int terminal;           /* the master of the command's, or -1 */
    bool has_one_output;    /* for its standard output and error */
    streams_filter *filter; /* may be NULL */
    void *context;
};

/* Fills `theirs` with the command's three descriptors, which the caller closes. False with errno set. */
MUST_USE bool streams_open_pipes(struct streams *streams, int theirs[STREAM_COUNT]);

/* Takes over the master. */
void streams_open_terminal(struct streams *streams, int master);
/* Whether all of the command's output that has been read has been written. */
bool streams_is_output_idle(const struct streams *streams);

/* Waits until that is so. */
void streams_flush_output(struct streams *streams);

void streams_prepare_poll(const struct streams *streams, struct pollfd wanted[STREAM_COUNT]);
void streams_advance(struct streams *streams, const struct pollfd ready[STREAM_COUNT]);

/* Passes on what the command has written. Returns why output was lost, or 0. */
MUST_USE int streams_close(struct streams *streams);
