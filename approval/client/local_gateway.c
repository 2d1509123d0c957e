#include "approval/client/local_gateway.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/notice.h"
#include "base/random_id.h"
#include "base/sha256.h"
#include "net/unix_socket.h"
#include "system/child.h"
#include "system/path.h"
#include "system/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define POLL_US 2000
#define START_SECONDS 20
#define TURN_SECONDS (START_SECONDS + 5) /* for another command that is starting it */
#define HANDOVER_SECONDS 5               /* for an earlier gateway that is starting or stopping */

static uint64_t deadline_in(unsigned seconds)
{
    return clock_ms(CLOCK_MONOTONIC) + 1000 * (uint64_t)seconds;
}

/* Sleeps a little. False once the deadline has passed. */
static bool pause_before(uint64_t deadline)
{
    usleep(POLL_US);
    return clock_ms(CLOCK_MONOTONIC) < deadline;
}

const char *local_gateway_file(const char *name)
{
    return arena_format("%s/gateway/%s", state_folder(), name);
}

static json_t *load_last_run(void)
{
    return json_load_file(local_gateway_file("gateway.json"), 0, NULL);
}

const char *local_gateway_last_url(void)
{
    json_t *run = load_last_run();
    const char *url = arena_copy(slice_of(json_text(run, "url")));

    json_decref(run);
    return url;
}

/* Sidecars that run alone, and open pages, expect it where it last was. */
static struct string_list last_flags(void)
{
    json_t *run = load_last_run();
    struct string_list flags = json_to_strings(json_object_get(run, "flags"));

    json_decref(run);
    return flags;
}

struct string_list local_gateway_last_values(void)
{
    struct string_list flags = last_flags();
    struct string_list values = {0};

    for (size_t i = 0; i + 1 < flags.count; i += 2)
        STRING_LIST_ADD(&values, arena_format("%s=%s", flags.items[i], flags.items[i + 1]));
    return values;
}

void local_gateway_link_log(const char *path)
{
    const char *link =
        local_gateway_file(arena_format("links/%s", strchr(sha256_of(slice_of(path)).text, ':') + 1));

    if (!path_make_folder(path_parent(link)) || (symlink(path, link) != 0 && errno != EEXIST))
        notice("warning: the gateway's Activity will lack this log: %s", strerror(errno));
}

/* Not in the runtime folder, which is emptied at the last logout while the gateway runs on. */
static const char *own_socket(void)
{
    return local_gateway_file("gateway.sock");
}

/* 0 if none runs. */
static pid_t running_process(void)
{
    int fd = unix_socket_connect(own_socket(), SOCK_STREAM | SOCK_NONBLOCK);
    struct ucred peer = {0};

    if (fd < 0)
        return 0;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    close(fd);
    return peer.pid > 0 ? peer.pid : -1; /* it may be in another process namespace */
}

bool local_gateway_runs(void)
{
    return running_process() != 0;
}

bool local_gateway_find(struct gateway_endpoint *endpoint, struct error *error)
{
    if (!local_gateway_runs())
        return error_add(error, "no gateway runs, so nobody is asked: `postern gateway --detach` starts one");
    return gateway_endpoint_parse(endpoint, arena_format("unix:%s", own_socket()),
                                  local_gateway_file("token"), error);
}

const char *local_gateway_link(const struct gateway_endpoint *found)
{
    return arena_format("%s/#token=%s", local_gateway_last_url(), found->token.text);
}

static int open_file(const char *name, int flags, struct error *error)
{
    const char *path = local_gateway_file(name);
    int fd = path_make_folder(path_parent(path)) ? open(path, flags | O_CREAT | O_CLOEXEC, 0600) : -1;

    if (fd < 0)
        error_add(error, "cannot open %s: %s", path, strerror(errno));
    return fd;
}

/* It outlives its starter, so it gets only what it needs to find the same folders, and to trust a webhook. */
static struct child spawn(struct string_list flags, int log)
{
    static const char *const passed_on[] = {"HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "SSL_CERT_FILE",
                                            "SSL_CERT_DIR"};
    const int fds[] = {CHILD_NOTHING, CHILD_NOTHING, log};
    const char *self = path_real("/proc/self/exe");
    struct string_list environment = {0};
    struct string_list argv = {0};

    for (size_t i = 0; i < COUNT_OF(passed_on); i++) {
        if (getenv(passed_on[i]))
            STRING_LIST_ADD(&environment, arena_format("%s=%s", passed_on[i], getenv(passed_on[i])));
    }
    STRING_LIST_ADD(&argv, self ? self : "/proc/self/exe", "gateway");
    string_list_add_all(&argv, flags.items);
    return child_start(&(struct child_plan){argv, environment.items, fds, COUNT_OF(fds)});
}

static bool start(struct string_list flags, struct gateway_endpoint *endpoint, struct error *error)
{
    int log = open_file("gateway.log", O_RDWR | O_TRUNC | O_APPEND, error);
    char output[1024] = "";

    if (log < 0)
        return false;
    struct child child = spawn(flags.count > 0 ? flags : last_flags(), log);
    uint64_t deadline = deadline_in(START_SECONDS);
    bool is_in_time = true;

    while (is_in_time && !running_process() && !child_has_ended(&child))
        is_in_time = pause_before(deadline);
    bool runs = local_gateway_runs();

    if (!runs && !is_in_time) {
        error_add(error,
                  "waited %d s for the gateway to listen. Its process is %d, and its messages are in %s",
                  START_SECONDS, child.pid, local_gateway_file("gateway.log"));
    } else if (!runs) {
        bool has_output = pread(log, output, sizeof output - 1, 0) > 0;

        error_add(error, "the gateway did not start: %.*s",
                  SLICE_ARGS(slice_trim(slice_of(has_output ? output : "it gave no reason"))));
    }
    close(log);
    return runs && local_gateway_find(endpoint, error);
}

/* Waits until it has the lock, or until a gateway runs, which makes the lock needless. */
static bool await_turn(int lock, struct error *error)
{
    uint64_t deadline = deadline_in(TURN_SECONDS);

    while (!running_process() && flock(lock, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return error_add(error, "cannot lock %s: %s", local_gateway_file("start.lock"), strerror(errno));
        if (!pause_before(deadline))
            return error_add(error,
                             "waited %d s for another command that is starting the gateway. It holds %s",
                             TURN_SECONDS, local_gateway_file("start.lock"));
    }
    return true;
}

bool local_gateway_start(struct string_list flags, struct gateway_endpoint *endpoint, struct error *error)
{
    int lock = open_file("start.lock", O_RDWR, error);
    bool runs = lock >= 0 && await_turn(lock, error) &&
                (running_process() ? local_gateway_find(endpoint, error) : start(flags, endpoint, error));

    close(lock);
    return runs;
}

bool local_gateway_stop(struct error *error)
{
    pid_t pid = running_process();

    if (pid < 0 || (pid > 0 && kill(pid, SIGTERM) != 0))
        return error_add(error, "cannot tell the gateway to stop: %s",
                         pid < 0 ? "it runs in another process namespace" : strerror(errno));
    int lock = open_file("gateway.lock", O_RDWR, error);
    uint64_t deadline = deadline_in(HANDOVER_SECONDS);
    bool has_stopped = lock >= 0;

    while (has_stopped && flock(lock, LOCK_SH | LOCK_NB) != 0)
        has_stopped =
            pause_before(deadline) ||
            error_add(error, "waited %d s for the gateway to stop. Its process is %d", HANDOVER_SECONDS, pid);
    close(lock);
    return has_stopped;
}

static bool replace_file(const char *name, const char *text, struct error *error)
{
    const char *temporary = arena_format("%s.new", name);
    int fd = open_file(temporary, O_WRONLY | O_TRUNC, error);
    bool is_done = fd >= 0 && dprintf(fd, "%s\n", text) > 0 && fsync(fd) == 0 &&
                   rename(local_gateway_file(temporary), local_gateway_file(name)) == 0;

    if (fd >= 0 && !is_done)
        error_add(error, "cannot write %s: %s", local_gateway_file(name), strerror(errno));
    close(fd);
    return is_done;
}

bool local_gateway_claim(struct gateway_endpoint *own, struct error *error)
{
    int lock = open_file("gateway.lock", O_RDWR, error);
    uint64_t deadline = deadline_in(HANDOVER_SECONDS);

    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0) {
        if (running_process())
            return error_add(
                error,
                "one runs already, at %s: `postern gateway --detach` prints its link, and --stop ends it",
                local_gateway_last_url());
        if (!pause_before(deadline))
            return error_add(error,
                             "waited %d s for an earlier gateway, which does not listen and still holds %s",
                             HANDOVER_SECONDS, local_gateway_file("gateway.lock"));
    }
    return lock >= 0 &&
           (access(local_gateway_file("token"), F_OK) == 0 ||
            replace_file("token", random_id().text, error)) &&
           gateway_endpoint_parse(own, arena_format("unix:%s", own_socket()), local_gateway_file("token"),
                                  error);
}

int local_gateway_listen(const char *url, struct string_list flags, struct error *error)
{
    json_t *run = json_pack("{si ss so}", "v", LOCAL_GATEWAY_FORMAT_VERSION, "url", url, "flags",
                            json_from_strings(flags));
    char *text = json_dumps(run, JSON_INDENT(2));
    bool is_saved = text ? replace_file("gateway.json", text, error) : error_add(error, "out of memory");

    free(text);
    json_decref(run);
    if (!is_saved)
        return -1;
    unlink(own_socket());
    int fd = unix_socket_listen(own_socket(), SOCK_STREAM);
    if (fd < 0)
        error_add(error, "cannot listen at %s: %s", own_socket(), strerror(errno));
    return fd;
}

void local_gateway_leave(void)
{
    unlink(own_socket());
}
