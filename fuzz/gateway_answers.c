/* What a gateway answers to a sidecar's poll, as bytes on a socket to the real courier. */
#include "approval/client/courier.h"
#include "common/unix_socket.h"
#include "fuzz/scratch.h"
#include "fuzz/target.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static uv_loop_t loop;
static struct remote remote = {.is_unix = true, .authority = "localhost", .token = {"token"}};
static int listener = -1;

static struct heard {
    uint32_t rulings;
    uint32_t fingerprint;
    uint32_t disownments;
} heard;

static bool on_ruling(struct courier *courier, const struct ruling *ruling)
{
    struct hostname host;
    json_t *by = json_string(ruling->by);

    (void)courier;
    HOLDS(hostname_parse(hostname_slice(&ruling->host), &host) == HOSTNAME_VALID &&
          hostname_equals(&host, &ruling->host));
    HOLDS(ruling->port > 0 && ruling->decision < DECISION_NONE && strlen(ruling->id.text) == 32 && by);
    json_decref(by);
    heard.rulings++;
    heard.fingerprint =
        31 * heard.fingerprint + slice_hash(hostname_slice(&host)) + ruling->decision + ruling->seconds_left;
    return true;
}

static bool on_disowned(struct courier *courier)
{
    (void)courier;
    heard.disownments++;
    return true;
}

static struct heard answer_with(struct slice answer, bool splits)
{
    static const struct courier_hooks hooks = {on_ruling, on_disowned};
    struct courier courier = {&hooks, &remote, json_object()};
    struct writer request = {0};

    heard = (struct heard){0};
    HOLDS(remote_start(&remote, &loop, NULL));
    courier_start(&courier);
    courier_wake(&courier);
    scratch_settle(&loop);
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    scratch_receive(fd, &request);
    HOLDS(slice_starts_with(writer_result(&request), "GET /v1/sidecar/decisions?after=0&"));
    scratch_send(&loop, fd, answer, splits);
    close(fd);
    scratch_settle(&loop);

    courier_stop(&courier);
    uv_run(&loop, UV_RUN_DEFAULT);
    while ((fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0)
        close(fd); /* its next poll */
    free(request.data);
    return heard;
}

void target_run(struct slice input)
{
    struct slice status = slice_first(slice_after(input, slice_span(input, "\r\n") + strlen("HTTP/1.1 ")), 3);

    if (listener < 0) {
        snprintf(remote.path, sizeof remote.path, "%s", scratch_path("gateway.sock"));
        listener = unix_socket_listen(remote.path, SOCK_STREAM | SOCK_NONBLOCK);
        HOLDS(listener >= 0 && uv_loop_init(&loop) == 0);
    }
    struct heard whole = answer_with(input, false);
    struct heard split = answer_with(input, true);
    HOLDS(memcmp(&whole, &split, sizeof whole) == 0);
    HOLDS(whole.rulings == 0 || slice_starts_with(status, "2"));
    HOLDS(whole.disownments == 0 || slice_equals(status, "401"));
}
