#include "docker/podman_service.h"

#include "base/clock.h"
#include "base/random_id.h"
#include "net/unix_socket.h"
#include "system/child.h"
#include "system/path.h"
#include "system/state_folder.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define IDLE_FLAG "--time=5"
#define START_TIMEOUT_MS 120000
#define CHECK_MS 5

/* A forked process goes on with its parent's. */
static struct random_id socket_name;

/* Whoever reaches the socket can do all that this user can, so it is where no sandbox sees it. */
static const char *socket_folder(void)
{
    return arena_format("%s/podman", state_folder());
}

static int connect_to_service(void)
{
    return unix_socket_connect(arena_format("%s/%s", socket_folder(), socket_name.text), SOCK_STREAM);
}

/* Podman would copy proxy variables into each container, passwords and all. */
static struct child start(const char *program, struct string_list environment)
{
    const int fds[] = {CHILD_NOTHING, CHILD_NOTHING, CHILD_CAPTURED};
    struct string_list kept = {0};
    struct string_list argv = {0};

    for (size_t i = 0; i < environment.count; i++) {
        struct slice entry = slice_of(environment.items[i]);

        if (!slice_equals_nocase(slice_tail(slice_cut(&entry, '='), '_'), "proxy"))
            STRING_LIST_ADD(&kept, environment.items[i]);
    }
    socket_name = random_id();
    STRING_LIST_ADD(
        &argv, program, "system", "service", IDLE_FLAG,
        arena_format("unix:///proc/self/cwd/%s", socket_name.text)); /* the real path may be too long */
    return child_start(&(struct child_plan){argv, kept.items, fds, COUNT_OF(fds), .folder = socket_folder()});
}

int podman_service_connect(const char *program, struct string_list environment, struct error *error)
{
    uint64_t deadline = clock_ms(CLOCK_MONOTONIC) + START_TIMEOUT_MS;
    int fd = socket_name.text[0] ? connect_to_service() : -1;

    if (fd >= 0)
        return fd;
    if (!path_make_folder(socket_folder())) {
        error_add(error, "cannot make %s: %s", socket_folder(), strerror(errno));
        return -1;
    }
    struct child service = start(program, environment);

    while ((fd = connect_to_service()) < 0 && !child_has_ended(&service) &&
           clock_ms(CLOCK_MONOTONIC) < deadline)
        poll(NULL, 0, CHECK_MS);
    if (fd < 0)
        error_add(error, "`podman system service` did not start: %s", child_finish(&service, 0).errors);
    else
        close(service.captured[STDERR_FILENO]);
    return fd;
}
