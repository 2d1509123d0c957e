#include "sandbox/control/control_client.h"

#include "net/unix_socket.h"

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
    int socket = unix_socket_connect(state->control_path, SOCK_SEQPACKET);

    if (socket < 0)
        error_add(error, "the sandbox has ended, or does not answer");
    return socket;
}

static struct control_message exchange(const struct sandbox_state *state, enum control_type type,
                                       json_t *fields, int fd, struct error *error)
{
    struct control_message answer = {.fd = -1};
    int socket = control_client_connect(state, error);

    if (socket >= 0 && control_send(socket, type, json_incref(fields), fd))
        answer = control_receive(socket, CONTROL_ANSWER_TIMEOUT_MS);
    if (socket >= 0 && answer.type != CONTROL_DONE)
        control_read_error(&answer, error);
    json_decref(fields);
    close(socket);
    return answer;
}

json_t *control_client_call(const struct sandbox_state *state, enum control_type type, json_t *fields, int fd,
                            struct error *error)
{
    struct control_message answer = exchange(state, type, fields, fd, error);
    json_t *result = answer.type == CONTROL_DONE ? json_incref(answer.fields) : NULL;

    control_release(&answer);
    return result;
}

enum control_type control_client_ask(const struct sandbox_state *state, enum control_type type)
{
    struct error ignored = {0};
    struct control_message answer = exchange(state, type, NULL, -1, &ignored);
    enum control_type answer_type = answer.type;

    control_release(&answer);
    error_clear(&ignored);
    return answer_type;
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
