#include "sandbox/ssh/agent_filter.h"

#include "net/unix_socket.h"
#include "sandbox/ssh/agent_session.h"
#include "system/child.h"

#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONNECTIONS_MAX 16
#define CONNECTION_SECONDS \
    180 /* a key may wait for a touch. ssh closes the connection once it has logged in. */
#define MESSAGE_MAX (256 * KIB) /* OpenSSH's */
#define SSH_AGENT_FAILURE 5

struct agent_message {
    uint32_t length; /* big-endian */
    char bytes[MESSAGE_MAX];
};

static bool receive_message(int fd, struct agent_message *message)
{
    if (recv(fd, &message->length, sizeof message->length, MSG_WAITALL) != sizeof message->length)
        return false;
    size_t length = ntohl(message->length);
    return length > 0 && length <= MESSAGE_MAX &&
           recv(fd, message->bytes, length, MSG_WAITALL) == (ssize_t)length;
}

static bool send_message(int fd, const struct agent_message *message)
{
    size_t size = sizeof message->length + ntohl(message->length);

    return send(fd, message, size, MSG_NOSIGNAL) == (ssize_t)size;
}

/* The binding is passed on too, so a key that is itself restricted to some hosts keeps working. */
static void serve_client(const struct spec *spec, int client)
{
    struct agent_message *message = arena_alloc(sizeof *message);
    struct agent_session session = {spec->ssh_host_keys};
    int agent = -1;

    alarm(CONNECTION_SECONDS);
    while (receive_message(client, message)) {
        bool is_admitted =
            agent_session_admits(&session, (struct slice){message->bytes, ntohl(message->length)});

        if (is_admitted && agent < 0)
            agent = unix_socket_connect(spec->ssh_agent, SOCK_STREAM);
        if (!is_admitted || !send_message(agent, message) || !receive_message(agent, message)) {
            message->length = htonl(1);
            message->bytes[0] = SSH_AGENT_FAILURE;
        }
        if (!send_message(client, message))
            return;
    }
}

static pid_t fork_bound(void)
{
    pid_t parent = getpid();
    pid_t pid = fork();

    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    return pid;
}

static _Noreturn void serve(const struct spec *spec, int listener)
{
    for (unsigned count = 0;;) {
        while (waitpid(-1, NULL, count < CONNECTIONS_MAX ? WNOHANG : 0) > 0)
            count--;
        int client = accept(listener, NULL, NULL);
        pid_t pid = client >= 0 ? fork_bound() : -1;

        if (pid == 0) {
            serve_client(spec, client);
            _exit(EXIT_SUCCESS);
        }
        close(client);
        if (pid > 0)
            count++;
        else
            sleep(1);
    }
}

/* The sandbox's user may be another. On the host, the folders above the socket are the operator's alone. */
pid_t agent_filter_start(const struct spec *spec, struct error *error)
{
    const char *path = arena_format("%s/" AGENT_FILTER_SOCKET, spec->supplied.folder);
    int listener = unix_socket_listen(path, SOCK_STREAM);
    pid_t pid = listener >= 0 && chmod(path, 0666) == 0 ? fork_bound() : -1;

    if (pid == 0)
        serve(spec, child_keep_only(listener));
    if (pid < 0)
        error_add(error, "cannot offer your ssh agent at %s: %s", path, strerror(errno));
    close(listener);
    return pid;
}

void agent_filter_stop(pid_t filter)
{
    if (filter > 0 && kill(filter, SIGKILL) == 0)
        waitpid(filter, NULL, 0);
}
