#include "sandbox/supervisor/control_server.h"

#include <sys/socket.h>
#include <unistd.h>

#include "init/protocol.h"
#include "sandbox/supervisor/idle_timer.h"
#include "sandbox/supervisor/operations.h"
#include "sandbox/supervisor/reload.h"
#include "sandbox/supervisor/tripwire.h"
#include "system/packet.h"

static void free_client(uv_handle_t *poll)
{
    free(poll);
}

static void close_client(struct client *client)
{
    struct supervisor *supervisor = client->poll.loop->data;

    operations_end(supervisor, &client->operation, NULL);
    if (client->operation.is_admitted)
        idle_timer_leave(supervisor);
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

static void answer_syncs(struct supervisor *supervisor, uint64_t through, bool is_confirmed)
{
    for (struct link *link = supervisor->clients.next; link != &supervisor->clients;) {
        struct client *client = CONTAINER_OF(link, struct client, link);
        struct error error = {0};

        link = link->next;
        if (client->sync == 0 || client->sync > through)
            continue;
        if (!is_confirmed)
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
    return true;
}

static void begin_operation(struct supervisor *supervisor, struct client *client, const json_t *request)
{
    struct arena_mark mark = arena_mark();
    struct error error = {0};
    enum control_type type = operations_begin(supervisor, &client->operation, request, &error);

    arena_release(mark);
    control_send(client->fd, type, type == CONTROL_DONE ? NULL : control_write_error(&error), -1);
    if (client->operation.is_admitted)
        idle_timer_enter(supervisor);
    else
        close_client(client);
}

static void pass_to_init(struct supervisor *supervisor, int socket, struct error *error)
{
    if (supervisor->freeze)
        error_add(error, "%s", tripwire_explain(supervisor).text);
    else if (!packet_send(supervisor->sandbox->init_socket, &(char){INIT_REQUEST_COMMAND}, 1, &socket, 1))
        error_add(error, "the sandbox has ended, or does not answer");
}

/* Returns whether the answer waits for a sync. */
static bool serve(struct supervisor *supervisor, struct client *client, const struct control_message *request,
                  struct error *error)
{
    switch (request->type) {
    case CONTROL_END:
        operations_end(supervisor, &client->operation, request->fields);
        return await_sync(supervisor, client, error);
    case CONTROL_SYNC:
        return await_sync(supervisor, client, error);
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
    if (request.type == CONTROL_NONE || (request.type == CONTROL_BEGIN && supervisor->cause_of_end[0]))
        close_client(client);
    else if (request.type == CONTROL_BEGIN)
        begin_operation(supervisor, client, request.fields);
    else if (!serve(supervisor, client, &request, &error))
        answer(client, &error);
    control_release(&request);
}

void control_server_accept(uv_poll_t *poll, int status, int events)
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
}
