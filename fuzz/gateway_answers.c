/* What a gateway answers to a sidecar's poll, as bytes on a socket to the real gateway_sync. */
#include "approval/client/gateway_sync.h"
#include "fuzz/scratch.h"
#include "fuzz/target.h"
#include "net/unix_socket.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static uv_loop_t loop;
static struct gateway_endpoint endpoint = {.is_unix = true, .authority = "localhost", .token = {"token"}};
static int listener = -1;

static struct received {
    uint32_t decisions;
    uint32_t fingerprint;
    uint32_t token_refusals;
} received;

static bool on_decision(struct gateway_sync *sync, const struct decision *decision)
{
    struct hostname host;
    json_t *by = json_string(decision->by);

    (void)sync;
    HOLDS(hostname_parse(hostname_slice(&decision->host), &host) == HOSTNAME_VALID &&
          hostname_equals(&host, &decision->host));
    HOLDS(decision->port > 0 && decision->kind < DECISION_NONE && strlen(decision->id.text) == 32 && by);
    json_decref(by);
    received.decisions++;
    received.fingerprint = 31 * received.fingerprint + slice_hash(hostname_slice(&host)) + decision->kind +
                           decision->seconds_left;
    return true;
}

static bool on_token_refused(struct gateway_sync *sync)
{
    (void)sync;
    received.token_refusals++;
    return true;
}

static void on_summary_due(struct gateway_sync *sync)
{
    gateway_sync_summarise(sync, NULL);
}

static struct received answer_with(struct slice answer, bool splits)
{
    static const struct gateway_sync_hooks hooks = {
        .on_decision = on_decision, .on_token_refused = on_token_refused, .on_summary_due = on_summary_due};
    struct gateway_sync sync = {.hooks = &hooks, .remote = &endpoint, .policy_summary = json_object()};
    struct writer request = {0};

    received = (struct received){0};
    HOLDS(gateway_endpoint_start(&endpoint, &loop, NULL, &(struct error){0}));
    gateway_sync_start(&sync, &(struct policy){0});
    gateway_sync_wake(&sync);
    scratch_settle(&loop);
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    scratch_receive(fd, &request);
    HOLDS(slice_starts_with(writer_result(&request), "GET /v1/sidecar/decisions?after=0&"));
    scratch_send(&loop, fd, answer, splits);
    close(fd);
    scratch_settle(&loop);

    gateway_sync_stop(&sync);
    uv_run(&loop, UV_RUN_DEFAULT);
    while ((fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0)
        close(fd); /* its next poll */
    free(request.data);
    return received;
}

/* That of the first head which is not an interim one. */
static struct slice final_status(struct slice input)
{
    for (;;) {
        input = slice_after(input, slice_span(input, "\r\n"));
        struct slice status = slice_first(slice_after(input, strlen("HTTP/1.1 ")), 3);
        if (!slice_starts_with(status, "1"))
            return status;
        for (struct slice line = status; line.length > 0 && !slice_equals(line, "\r");)
            line = slice_cut(&input, '\n');
    }
}

void target_run(struct slice input)
{
    struct slice status = final_status(input);

    if (listener < 0) {
        snprintf(endpoint.path, sizeof endpoint.path, "%s", scratch_path("gateway.sock"));
        listener = unix_socket_listen(endpoint.path, SOCK_STREAM | SOCK_NONBLOCK);
        HOLDS(listener >= 0 && uv_loop_init(&loop) == 0);
    }
    struct received whole = answer_with(input, false);
    struct received split = answer_with(input, true);
    HOLDS(memcmp(&whole, &split, sizeof whole) == 0);
    HOLDS(whole.decisions == 0 || slice_starts_with(status, "2"));
    HOLDS(whole.token_refusals == 0 || slice_equals(status, "401"));
}
