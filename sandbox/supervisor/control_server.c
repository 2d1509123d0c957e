#include "sandbox/supervisor/control_server.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/json.h"
#include "init/protocol.h"
#include "net/unix_socket.h"
#include "sandbox/supervisor/commands.h"
#include "sandbox/supervisor/guard_watch.h"
#include "sandbox/supervisor/idle_timer.h"
#include "sandbox/supervisor/operations.h"
#include "sandbox/supervisor/reload.h"
#include "sandbox/supervisor/tripwire.h"
#include "system/packet.h"
#include "system/path.h"
#include "system/process.h"
#include "system/reserve.h"

/* Descriptors that clients may not take; and connections that operations may not, so that `ls` and `down`
 * work. */
#define OWN_DESCRIPTORS 64
#define SPARE_CONNECTIONS 64

#define SYNC_TIMEOUT_MS 10000

static void on_connection(uv_poll_t *poll, int status, int events);

static void free_client(uv_handle_t *poll)
{
    free(poll);
}

static void close_client(struct client *client)
{
    struct supervisor *supervisor = client->poll.loop->data;

    /* First, so that a client which sees its command die of the next step knows that this is why. */
    shutdown(client->fd, SHUT_RDWR);
    if (client->command)
        commands_abandon(client);
    if (client->has_operation) {
        supervisor->operation_count--;
        idle_timer_leave(supervisor);
    }
    if (supervisor->client_count-- == supervisor->client_limit && supervisor->is_serving)
        uv_poll_start(&supervisor->control, UV_READABLE, on_connection);
    json_decref(client->result);
    list_remove(&client->link);
    uv_close((uv_handle_t *)&client->poll, free_client);
    close(client->fd);
}

/* `done`, unless the error is set. That ends the connection. */
static void answer(struct client *client, struct error *error)
{
    if (error_is_set(error))
        control_send(client->fd, CONTROL_FAILED, control_write_error(error), -1);
    else
        control_send(client->fd, CONTROL_DONE, json_incref(client->result), -1);
    close_client(client);
}

static bool sync_failed(struct error *error)
{
    return error_add(error, "the sidecar does not answer, or the audit log cannot be written");
}

/* A command's outcome is known either way. Only its list of refusals may then be incomplete. */
static void answer_syncs(struct supervisor *supervisor, uint64_t through, bool is_confirmed)
{
    for (struct link *link = supervisor->clients.next; link != &supervisor->clients;) {
        struct client *client = CONTAINER_OF(link, struct client, link);
        struct error error = {0};

        link = link->next;
        if (client->sync == 0 || client->sync > through)
            continue;
        if (!is_confirmed && !client->has_operation)
            sync_failed(&error);
        answer(client, &error);
    }
}

void control_server_confirm_syncs(struct supervisor *supervisor)
{
    answer_syncs(supervisor, supervisor->sandbox->sidecar.synced, true);
}

void control_server_fail_syncs(struct supervisor *supervisor)
{
    answer_syncs(supervisor, UINT64_MAX, false);
}

void control_server_fail_late_syncs(struct supervisor *supervisor)
{
    uint64_t through = 0;

    for (struct link *link = supervisor->clients.next; link != &supervisor->clients; link = link->next) {
        const struct client *client = CONTAINER_OF(link, struct client, link);

        if (client->sync > through && uv_now(&supervisor->loop) - client->sync_asked_at > SYNC_TIMEOUT_MS)
            through = client->sync;
    }
    answer_syncs(supervisor, through, false);
}

void control_server_close_all(struct supervisor *supervisor)
{
    while (!list_is_empty(&supervisor->clients))
        close_client(CONTAINER_OF(supervisor->clients.next, struct client, link));
}

static bool await_sync(struct supervisor *supervisor, struct client *client, struct error *error)
{
    bool is_log_stuck = uv_is_active((uv_handle_t *)&supervisor->log_retry);

    if (is_log_stuck || !sidecar_link_ask_sync(&supervisor->sandbox->sidecar, supervisor->syncs + 1))
        return sync_failed(error);
    client->sync = ++supervisor->syncs;
    client->sync_asked_at = uv_now(&supervisor->loop);
    return true;
}

static void begin_operation(struct supervisor *supervisor, struct client *client, const json_t *request)
{
    struct arena_mark mark = arena_mark();
    struct admission admission = {.answer = CONTROL_FAILED};
    struct error error = {0};

    if (supervisor->operation_count + SPARE_CONNECTIONS < supervisor->client_limit)
        admission = operations_admit(supervisor, request, &error);
    else
        error_add(&error,
                  "%zu commands are running already, and the supervisor has no file descriptors for more: "
                  "wait, or start the sandbox with a higher `ulimit -n`",
                  supervisor->operation_count);
    arena_release(mark);
    if (admission.answer != CONTROL_DONE) {
        control_send(client->fd, admission.answer, control_write_error(&error), -1);
        close_client(client);
        return;
    }

    client->has_operation = true;
    client->has_terminal = json_is_true(json_object_get(request, "has_terminal"));
    supervisor->operation_count++;
    idle_timer_enter(supervisor);
    if (admission.command)
        commands_begin(client, admission.command, (uint64_t)json_number_at(request, "timeout"));
    control_send(client->fd, CONTROL_DONE, json_pack("{sI}", "number", (json_int_t)admission.command), -1);
}

static void on_command_end(struct client *client)
{
    struct error ignored = {0};

    if (!await_sync(client->poll.loop->data, client, &ignored))
        answer(client, &(struct error){0});
    error_clear(&ignored);
}

static json_t *describe_state(struct supervisor *supervisor)
{
    struct arena_mark mark = arena_mark();

    log_file_follow_path(&supervisor->log.file);
    json_t *result = json_pack("{so}", "state", state_to_json(&supervisor->sandbox->state));

    arena_release(mark);
    return result;
}

static void pass_to_init(struct supervisor *supervisor, int socket, struct error *error)
{
    if (supervisor->freeze)
        error_add(error, "%s", tripwire_explain(supervisor).text);
    else if (!packet_send(supervisor->sandbox->init_socket, &(char){INIT_REQUEST_COMMAND}, 1, &socket, 1))
        error_add(error, "cannot pass the command to the sandbox: %s",
                  errno == EAGAIN ? "its init is too busy, or is stopped" : packet_explain(errno));
}

/* Returns whether the answer comes later. */
static bool serve(struct supervisor *supervisor, struct client *client, const struct control_message *request,
                  struct error *error)
{
    switch (request->type) {
    case CONTROL_END:
        if (!client->command)
            return error_add(error, "no command has begun");
        commands_end(client, request->fields, on_command_end);
        return true;
    case CONTROL_STATE:
        guard_watch_check(supervisor);
        json_decref(client->result);
        client->result = describe_state(supervisor);
        return false;
    case CONTROL_RELOAD:
        json_decref(client->result);

        client->result = reload_serve(supervisor, request->fields, error);
        if (client->result && !await_sync(supervisor, client, error))
            error_add(error, "`postern audit --sandbox %s` shows a reload if the sidecar has the new policy",
                      supervisor->sandbox->state.name);
        return !error_is_set(error);
    case CONTROL_ENTER:
        pass_to_init(supervisor, request->fd, error);
        return false;
    case CONTROL_RESUME:
        tripwire_resume(supervisor, "operator (command line)", error);
        return false;
    case CONTROL_KEEP_ALIVE:
        idle_timer_reset(supervisor);
        return false;
    case CONTROL_GATEWAY_STARTED:
        gateway_link_connect(&supervisor->gateway);
        return false;
    case CONTROL_DOWN:
        uv_stop(&supervisor->loop);
        return false;
    default:
        return error_add(error,
                         "%s was started by another version of Postern: `postern up --replace` starts it "
                         "again with this one",
                         supervisor->sandbox->state.name);
    }
}

static void on_request(uv_poll_t *poll, int status, int events)
{
    struct supervisor *supervisor = poll->loop->data;
    struct client *client = (struct client *)poll;
    struct control_message request = control_receive(client->fd, 0);
    struct error error = {0};

    (void)status;
    (void)events;
    /* A loop that was told to stop still finishes its turn, and must admit nothing more. */
    if (request.type == CONTROL_NONE ||
        (request.type == CONTROL_BEGIN && (supervisor->cause_of_end[0] || client->has_operation)))
        close_client(client);
    else if (request.type == CONTROL_BEGIN)
        begin_operation(supervisor, client, request.fields);
    else if (!serve(supervisor, client, &request, &error))
        answer(client, &error);
    control_release(&request);
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    struct supervisor *supervisor = poll->loop->data;
    int fd = accept4(supervisor->control_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct client *client = fd >= 0 ? calloc(1, sizeof *client) : NULL;

    (void)status;
    (void)events;
    if (!client || uv_poll_init(poll->loop, &client->poll, fd) != 0) {
        free(client);
        close(fd);
        return;
    }
    client->fd = fd;
    list_append(&supervisor->clients, &client->link);
    uv_poll_start(&client->poll, UV_READABLE, on_request);
    if (++supervisor->client_count == supervisor->client_limit)
        uv_poll_stop(poll);
}

static int listen_at(const char *path)
{
    int fd;

    while ((fd = unix_socket_listen(path, SOCK_SEQPACKET | SOCK_NONBLOCK)) < 0 && reserve_release())
        continue;
    return fd;
}

bool control_server_listen(struct supervisor *supervisor, struct error *error)
{
    const char *path = supervisor->sandbox->state.control_path;

    supervisor->control_fd = listen_at(path);
    return supervisor->control_fd >= 0 || error_add(error, "cannot listen at %s: %s", path, strerror(errno));
}

/* The limit is raised only now, so that the sandbox has inherited the operator's. */
void control_server_start(struct supervisor *supervisor)
{
    size_t descriptors = process_raise_descriptor_limit();
    size_t own = OWN_DESCRIPTORS + supervisor->guard_count;

    supervisor->client_limit =
        descriptors > own + 2 * (size_t)SPARE_CONNECTIONS ? descriptors - own : 2 * (size_t)SPARE_CONNECTIONS;
    list_init(&supervisor->clients);
    INVARIANT(uv_poll_init(&supervisor->loop, &supervisor->control, supervisor->control_fd) == 0);
    uv_poll_start(&supervisor->control, UV_READABLE, on_connection);
}

void control_server_restore_socket(struct supervisor *supervisor)
{
    const char *path = supervisor->sandbox->state.control_path;

    if (access(path, F_OK) == 0 || errno != ENOENT)
        return;
    int fd = path_make_folder(path_parent(path)) ? listen_at(path) : -1;
    if (fd < 0)
        return;
    uv_poll_stop(&supervisor->control);
    dup3(fd, supervisor->control_fd, O_CLOEXEC);
    close(fd);
    if (supervisor->client_count < supervisor->client_limit)
        uv_poll_start(&supervisor->control, UV_READABLE, on_connection);
}
