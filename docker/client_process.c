#include "docker/client_process.h"

#include "base/exit_status.h"
#include "base/random_id.h"
#include "system/process.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#define BUFFER_SIZE (64 * KIB)
#define STATUS_TRIES 500
#define STATUS_PAUSE_MS 10

#define DETACH_KEY_COUNT 16

struct client {
    const struct engine *engine;
    const char *container;
    json_t *settings;
    const char *unread_mark;
    const char *exec_id;
    int connection;
    atomic_bool has_input_ended;
    bool has_complained; /* on its standard error */
};

/* They cannot be turned off, and the usual Ctrl-P is a shell's "previous line". So they are ones that nobody
 * sends. */
static const char *detach_keys(void)
{
    struct random_id random = random_id();
    const char *keys = "ctrl-^";

    for (size_t i = 0; i < DETACH_KEY_COUNT; i++)
        keys = arena_format("%s,%c", keys, random.text[i]);
    return keys;
}

/* The caller's pipes may be set not to block. */
static bool is_worth_a_retry(int fd, short event)
{
    return (errno == EAGAIN || errno == EINTR) && poll(&(struct pollfd){fd, event}, 1, -1) > 0;
}

static size_t read_some(int fd, char *buffer, size_t size)
{
    ssize_t count;

    while ((count = read(fd, buffer, size)) < 0 && is_worth_a_retry(fd, POLLIN))
        continue;
    return count > 0 ? (size_t)count : 0;
}

static bool write_all(int fd, struct slice bytes)
{
    while (bytes.length > 0) {
        ssize_t count = write(fd, bytes.data, bytes.length);

        if (count < 0 && !is_worth_a_retry(fd, POLLOUT))
            return false;
        bytes = slice_after(bytes, count > 0 ? (size_t)count : 0);
    }
    return true;
}

/* In a thread of its own, as either direction may stall while the other must go on. */
static void *carry_input(void *context)
{
    static char buffer[BUFFER_SIZE];
    struct client *client = context;
    sigset_t all;
    size_t count;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while ((count = read_some(STDIN_FILENO, buffer, sizeof buffer)) > 0 &&
           write_all(client->connection, (struct slice){buffer, count}))
        continue;
    client->has_input_ended = count == 0;
    shutdown(client->connection, SHUT_WR);
    return NULL;
}

static void start_input(struct client *client)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, carry_input, client) != 0)
        _exit(EXIT_POSTERN_FAILED);
}

static bool write_errors(struct client *client, struct slice bytes)
{
    const char *mark = client->unread_mark ? memmem(bytes.data, bytes.length, client->unread_mark,
                                                    strlen(client->unread_mark))
                                           : NULL;

    client->has_complained = true;
    if (!mark)
        return write_all(STDERR_FILENO, bytes);
    size_t before = (size_t)(mark - bytes.data);

    shutdown(client->connection, SHUT_WR);
    return write_all(STDERR_FILENO, slice_first(bytes, before)) &&
           write_all(STDERR_FILENO, slice_after(bytes, before + strlen(client->unread_mark)));
}

/* Without a terminal, each piece follows eight bytes: its stream's number, three zeros, and its length. */
static void carry_frames(struct client *client)
{
    static char buffer[BUFFER_SIZE];
    unsigned char header[8];

    while (recv(client->connection, header, sizeof header, MSG_WAITALL) == sizeof header) {
        size_t left = (size_t)header[4] << 24 | (size_t)header[5] << 16 | (size_t)header[6] << 8 | header[7];

        for (ssize_t count; left > 0; left -= (size_t)count) {
            count =
                recv(client->connection, buffer, left < sizeof buffer ? left : sizeof buffer, MSG_WAITALL);
            struct slice piece = {buffer, (size_t)count};

            if (count <= 0 ||
                !(header[0] == STDOUT_FILENO ? write_all(STDOUT_FILENO, piece) : write_errors(client, piece)))
                return;
        }
    }
}

static bool carry_screen(const struct client *client)
{
    static char buffer[BUFFER_SIZE];
    size_t count = read_some(client->connection, buffer, sizeof buffer);

    return count > 0 && write_all(STDOUT_FILENO, (struct slice){buffer, count});
}

static void pass_on_size(const struct client *client)
{
    struct arena_mark mark = arena_mark();
    struct winsize size = {0};

    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    struct engine_call call = engine_begin(
        client->engine,
        arena_format("POST /exec/%s/resize?h=%u&w=%u", client->exec_id, size.ws_row, size.ws_col), NULL);

    engine_await(&call, ENGINE_TIMEOUT_MS);
    arena_release(mark);
}

static void carry_terminal(const struct client *client)
{
    struct pollfd sources[] = {{client->connection, POLLIN},
                               {process_catch_signals((const int[]){SIGWINCH, 0}), POLLIN}};
    struct signalfd_siginfo caught;

    pass_on_size(client);
    do {
        poll(sources, COUNT_OF(sources), -1);
        if (sources[1].revents && read(sources[1].fd, &caught, sizeof caught) > 0)
            pass_on_size(client);
    } while (!sources[0].revents || carry_screen(client));
}

/* `key` has the status. A container that is gone has been killed, with all in it. */
static int exit_status(const struct client *client, const char *request, const char *key)
{
    for (int try = 0; try < STATUS_TRIES; try++) {
        struct engine_call call = engine_begin(client->engine, request, NULL);
        json_t *state = json_loads(engine_await(&call, ENGINE_TIMEOUT_MS).text, 0, NULL);
        bool is_running = json_is_true(json_object_get(state, "Running"));
        const json_t *code = json_object_get(state, key);
        int status = json_is_integer(code) ? (int)json_integer_value(code) : EXIT_SIGNAL_BASE + SIGKILL;

        json_decref(state);
        if (!is_running)
            return status;
        poll(NULL, 0, STATUS_PAUSE_MS);
    }
    return EXIT_SIGNAL_BASE + SIGKILL;
}

static int fail(const char *prefix, const struct error *error)
{
    dprintf(STDERR_FILENO, "%s%s\n", prefix, error_cause(error).text);
    return EXIT_POSTERN_FAILED;
}

static int attach(void *context)
{
    struct client *client = context;
    const char *call = arena_format("POST /containers/%s", client->container);
    struct error error = {0};

    client->connection =
        engine_open_streams(client->engine,
                            arena_format("%s/attach?stream=1&stdin=1&stdout=1&stderr=1&detachKeys=%s", call,
                                         engine_escape(detach_keys())),
                            NULL, "attach to a container", &error);
    if (client->connection < 0 ||
        !engine_ask(client->engine, arena_format("%s/start", call), NULL, "start a container", &error))
        return fail("", &error);
    start_input(client);
    carry_frames(client);
    return client->has_input_ended && !client->has_complained
               ? EXIT_SUCCESS
               : exit_status(client, arena_format("%s/wait", call), "StatusCode");
}

static int execute(void *context)
{
    struct client *client = context;
    bool has_terminal = json_is_true(json_object_get(client->settings, "Tty"));
    struct error error = {0};

    json_object_update_new(client->settings,
                           json_pack("{sb sb sb ss}", "AttachStdin", true, "AttachStdout", true,
                                     "AttachStderr", true, "DetachKeys", detach_keys()));
    const char *created =
        engine_ask(client->engine, arena_format("POST /containers/%s/exec", client->container),
                   json_incref(client->settings), "run a command", &error);

    if (!created)
        return fail("postern: ", &error);
    client->exec_id = engine_escape(engine_member(created, "Id"));
    client->connection =
        engine_open_streams(client->engine, arena_format("POST /exec/%s/start", client->exec_id),
                            json_pack("{sb sO*}", "Tty", has_terminal, "ConsoleSize",
                                      json_object_get(client->settings, "ConsoleSize")),
                            "start a command", &error);
    if (client->connection < 0)
        return fail("postern: ", &error);
    start_input(client);
    if (has_terminal)
        carry_terminal(client);
    else
        carry_frames(client);
    return exit_status(client, arena_format("GET /exec/%s/json", client->exec_id), "ExitCode");
}

static struct child start_attached(const struct engine *engine, const char *container, const int fds[3])
{
    return child_start(&(struct child_plan){
        .fds = fds, .fd_count = 3, .function = attach, .context = &(struct client){engine, container}});
}

struct child client_process_attach(const struct engine *engine, const char *container, int *streams)
{
    int theirs;

    child_socket_pair(SOCK_STREAM, streams, &theirs);
    struct child child = start_attached(engine, container, (const int[]){theirs, theirs, CHILD_CAPTURED});

    close(theirs);
    return child;
}

struct child client_process_run(const struct engine *engine, const char *container)
{
    return start_attached(engine, container, (const int[]){CHILD_NOTHING, CHILD_CAPTURED, CHILD_CAPTURED});
}

struct child client_process_execute(const struct engine *engine, const char *container, json_t *settings,
                                    const int fds[3], const char *unread_mark)
{
    struct child child = child_start(
        &(struct child_plan){.fds = fds,
                             .fd_count = 3,
                             .dies_with_us = true,
                             .function = execute,
                             .context = &(struct client){engine, container, settings, unread_mark}});

    json_decref(settings);
    return child;
}
