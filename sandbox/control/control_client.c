#include "sandbox/control/control_client.h"

#include "net/unix_socket.h"
#include "system/packet.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool control_client_check_version(const struct sandbox_state *state, struct error *error)
{
    return state->control_version == CONTROL_VERSION ||
           error_add(error,
                     "%s was started by another version of Postern: `postern up --replace` starts it again "
                     "with this one",
                     state->name);
}

int control_client_connect(const struct sandbox_state *state, struct error *error)
{
    if (!control_client_check_version(state, error))
        return -1;
    int socket = unix_socket_connect(state->control_path, SOCK_SEQPACKET | SOCK_NONBLOCK);

    if (socket < 0)
        error_add(error, "cannot reach the supervisor of %s: %s", state->name,
                  errno == ECONNREFUSED ? "it has ended" : strerror(errno));
    return socket;
}

static json_t *exchange(const struct sandbox_state *state, struct control_message request, int timeout_ms,
                        struct error *error)
{
    struct control_message answer = {.fd = -1};
    int socket = control_client_connect(state, error);

    if (socket < 0) {
        json_decref(request.fields);
        return NULL;
    }
    if (!control_send(socket, request.type, request.fields, request.fd))
        error_add(error, "cannot send to the supervisor of %s: %s", state->name, packet_explain(errno));
    else if ((answer = control_receive(socket, timeout_ms)).type != CONTROL_DONE)
        control_read_error(&answer, error);
    close(socket);

    json_t *result = answer.type == CONTROL_DONE ? json_incref(answer.fields) : NULL;
    control_release(&answer);
    return result;
}

json_t *control_client_call(const struct sandbox_state *state, enum control_type type, json_t *fields, int fd,
                            struct error *error)
{
    return exchange(state, (struct control_message){type, fields, fd}, CONTROL_ANSWER_TIMEOUT_MS, error);
}

json_t *control_client_ask(const struct sandbox_state *state, enum control_type type, int timeout_ms)
{
    struct error ignored = {0};
    json_t *result = exchange(state, (struct control_message){.type = type, .fd = -1}, timeout_ms, &ignored);

    error_clear(&ignored);
    return result;
}

/* A request of version 1 is one byte. */
bool control_client_tell(const struct sandbox_state *state, enum control_type type)
{
    int socket = unix_socket_connect(state->control_path, SOCK_SEQPACKET | SOCK_NONBLOCK);
    bool is_sent;

    if (socket < 0)
        return false;
    if (state->control_version == 1)
        is_sent = send(socket, type == CONTROL_DOWN ? "d" : "g", 1, MSG_NOSIGNAL) == 1;
    else
        is_sent = control_send(socket, type, NULL, -1);
    close(socket);
    return is_sent;
}
