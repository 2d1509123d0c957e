#include "sandbox/terminal/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

/* More than a pipe can hold. A process that stays behind could write for ever. */
#define LAST_STEPS 1024

static void reset(struct streams *streams)
{
    streams->terminal = -1;
    for (int i = 0; i < STREAM_COUNT; i++)
        streams->each[i] = (struct stream){.from = -1, .to = -1};
}

static bool is_same_file(int one, int other)
{
    struct stat first;
    struct stat second;

    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Returns the command's end. */
static int open_stream(struct stream *stream, int fd)
{
    bool is_input = fd == STDIN_FILENO;
    struct stat status;
    int ends[2];

    stream->is_to_a_pipe = fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
    if (stream->is_to_a_pipe && is_input)
        return dup(fd);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    int ours = is_input ? ends[1] : ends[0];
    fcntl(ours, F_SETFL, O_NONBLOCK);
    stream->from = is_input ? fd : ours;
    stream->to = is_input ? ours : fd;
    return is_input ? ends[0] : ends[1];
}

bool streams_open_pipes(struct streams *streams, int theirs[STREAM_COUNT])
{
    reset(streams);
    signal(SIGTTIN, SIG_IGN); /* in the background, the terminal is an input that has ended */
    theirs[0] = open_stream(&streams->each[0], STDIN_FILENO);
    theirs[1] = open_stream(&streams->each[1], STDOUT_FILENO);

    /* One pipe for both keeps their lines in order. */
    streams->has_one_output = is_same_file(STDOUT_FILENO, STDERR_FILENO);
    theirs[2] = streams->has_one_output ? dup(theirs[1]) : open_stream(&streams->each[2], STDERR_FILENO);
    return theirs[0] >= 0 && theirs[1] >= 0 && theirs[2] >= 0;
}

void streams_open_terminal(struct streams *streams, int master)
{
    reset(streams);
    fcntl(master, F_SETFL, O_NONBLOCK);
    streams->terminal = master;
    streams->each[0].from = STDIN_FILENO;
    streams->each[0].to = fcntl(master, F_DUPFD_CLOEXEC, 0);
    streams->each[1].from = fcntl(master, F_DUPFD_CLOEXEC, 0);
    streams->each[1].to = STDOUT_FILENO;

    streams->has_one_output = true;
}

bool streams_is_output_idle(const struct streams *streams)
{
    return streams->each[1].from < 0 || streams->each[1].start == streams->each[1].end;
}

static struct pollfd wanted_by(const struct stream *stream)
{
    if (stream->from >= 0 && stream->start < stream->end)
        return (struct pollfd){stream->to, POLLOUT};
    return (struct pollfd){stream->from, POLLIN};
}

void streams_prepare_poll(const struct streams *streams, struct pollfd wanted[STREAM_COUNT])
{
    for (int i = 0; i < STREAM_COUNT; i++)
        wanted[i] = wanted_by(&streams->each[i]);
}

/* Closing our end tells the command: its input ends, or its output breaks. */
static void end(struct stream *stream)
{
    if (stream->from >= 0)
        close(stream->from == STDIN_FILENO ? stream->to : stream->from);
    stream->from = -1;
}

/* One read or one write. Returns whether it moved anything. */
static bool step(const struct streams *streams, struct stream *stream)
{
    ssize_t count;

    if (stream->start < stream->end) {
        size_t size = stream->end - stream->start;
        count = write(stream->to, stream->bytes + stream->start,
                      stream->is_to_a_pipe && size > PIPE_BUF ? PIPE_BUF : size);
        if (count < 0 && errno != EAGAIN && errno != EPIPE)
            stream->error = errno;
        stream->start += count > 0 ? (size_t)count : 0;
    } else {
        count = read(stream->from, stream->bytes, sizeof stream->bytes);
        stream->start = 0;
        bool is_passed_on =
            count > 0 && (!streams->filter || streams->filter(streams->context, (int)(stream - streams->each),
                                                              (struct slice){stream->bytes, (size_t)count}));
        stream->end = is_passed_on ? (size_t)count : 0;
    }
    if (count == 0 || (count < 0 && errno != EAGAIN))
        end(stream);
    return count > 0;
}

void streams_advance(struct streams *streams, const struct pollfd ready[STREAM_COUNT])
{
    for (int i = 0; i < STREAM_COUNT; i++) {
        if (ready[i].revents)
            step(streams, &streams->each[i]);
    }
}

void streams_flush_output(struct streams *streams)
{
    while (!streams_is_output_idle(streams)) {
        poll(&(struct pollfd){streams->each[1].to, POLLOUT}, 1, -1);
        step(streams, &streams->each[1]);
    }
}

static void drain(const struct streams *streams, struct stream *stream)
{
    for (int i = 0; i < LAST_STEPS && stream->from >= 0; i++) {
        struct pollfd wanted = wanted_by(stream);
        bool is_writing = wanted.events == POLLOUT;

        if (is_writing)
            poll(&wanted, 1, -1);
        if (!step(streams, stream) && !is_writing)
            break;
    }
    end(stream);
}

int streams_close(struct streams *streams)
{
    end(&streams->each[0]);
    drain(streams, &streams->each[1]);
    drain(streams, &streams->each[2]);
    if (streams->terminal >= 0)
        close(streams->terminal);
    return streams->each[1].error ? streams->each[1].error : streams->each[2].error;
}
