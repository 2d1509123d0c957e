#include "proxy/process/health.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

bool health_check(const union socket_address *metrics, struct error *error)
{
    static const char question[] = "GET /healthz HTTP/1.0\r\n\r\n";
    struct timeval timeout = {.tv_sec = 3};
    char answer[512] = "";
    int fd = socket(metrics->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    bool has_answered = connect(fd, &metrics->any, socket_address_size(metrics)) == 0 &&
                        send(fd, question, sizeof question - 1, MSG_NOSIGNAL) > 0 &&
                        recv(fd, answer, sizeof answer - 1, MSG_WAITALL) >= 0;
    bool is_healthy = slice_starts_with(slice_of(answer), "HTTP/1.1 200 ");

    if (!has_answered)
        error_add(error, "no sidecar answers at %s: %s", socket_address_format(metrics).text,
                  strerror(errno));
    else if (!is_healthy)
        error_add(error, "the sidecar is not healthy: %.*s",
                  SLICE_ARGS(slice_tail(slice_trim(slice_of(answer)), '\n')));
    close(fd);
    return is_healthy;
}

bool health_await(const union socket_address *metrics, struct error *error)
{
    enum {
        TRIES = 1000,
        PAUSE_MS = 20
    };

    for (int try = 1; try < TRIES; try++) {
        if (health_check(metrics, error))
            return true;
        error_clear(error);
        poll(NULL, 0, PAUSE_MS);
    }
    return health_check(metrics, error);
}
