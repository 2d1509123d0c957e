#include "sandbox/supervisor/control_server.h"

#include "init/protocol.h"
#include "sandbox/reload.h"
#include "sandbox/supervisor/idle_timer.h"
#include "sandbox/supervisor/operations.h"
#include "sandbox/supervisor/tripwire.h"
#include "system/packet.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct caller {
    uv_poll_t poll; /* first, so that its address is the caller's */
    int fd;
    uint64_t sync; /* the one that it waits for, or 0 */
    struct guest guest;
    struct link link;
};

static void free_caller(uv_handle_t *poll)
{
    free(poll);
}

static void say(const struct caller *caller, enum control_answer answer, const char *words)
{
    char packet[VISIT_ANSWER_MAX];

    snprintf(packet, sizeof packet, "%c%s", answer, words);
    send(caller->fd, packet, strlen(packet), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void dismiss(struct caller *caller)
{
    struct supervisor *supervisor = caller->poll.loop->data;

    visits_end(supervisor, &caller->guest, NULL);
    if (caller->guest.is_admitted)
        idle_timer_leave(supervisor);
    list_remove(&caller->link);
    uv_close((uv_handle_t *)&caller->poll, free_caller);
    close(caller->fd);
}

static void answer(struct caller *caller, bool is_done)
{
    say(caller, is_done ? CONTROL_DONE : CONTROL_FAILED, "");
    dismiss(caller);
}

void callers_answer_syncs(struct supervisor *supervisor, uint64_t through, bool is_done)
{
    for (struct link *link = supervisor->callers.next; link != &supervisor->callers;) {
        struct caller *caller = CONTAINER_OF(link, struct caller, link);
        link = link->next;
        if (caller->sync > 0 && caller->sync <= through)
            answer(caller, is_done);
    }
}

void callers_tell(struct supervisor *supervisor, enum control_answer kind, const char *words)
{
    for (struct link *link = supervisor->callers.next; link != &supervisor->callers; link = link->next) {
        const struct caller *caller = CONTAINER_OF(link, struct caller, link);
        if (caller->guest.is_admitted && caller->guest.command > 0)
            say(caller, kind, words);
    }
}

void callers_dismiss(struct supervisor *supervisor)
{
    while (!list_is_empty(&supervisor->callers))
        answer(CONTAINER_OF(supervisor->callers.next, struct caller, link), false);
}

static void await_sync(struct supervisor *supervisor, struct caller *caller)
{
    if (!uv_is_active((uv_handle_t *)&supervisor->log_retry) &&
        sidecar_link_ask_sync(&supervisor->sandbox->sidecar, supervisor->syncs + 1))
        caller->sync = ++supervisor->syncs;
    else
        answer(caller, false);
}

static void receive(struct supervisor *supervisor, struct caller *caller, int strings)
{
    char words[VISIT_ANSWER_MAX] = "";

    /* A loop that was told to stop still finishes its turn. */
    if (!supervisor->cause_of_end)
        say(caller, visits_begin(supervisor, &caller->guest, strings, words), words);
    if (caller->guest.is_admitted)
        idle_timer_enter(supervisor);
    else
        dismiss(caller);
}

static void reload(struct supervisor *supervisor, struct caller *caller, int file)
{
    if (!reloading_serve(supervisor->sandbox, file, guard_watch_find_lost(&supervisor->guards))) {
        answer(caller, false);
        return;
    }
    gateway_link_follow_policy(&supervisor->gateway);
    await_sync(supervisor, caller);
}

static void serve(struct supervisor *supervisor, struct caller *caller, const struct visit_leave *packet,
                  int fd)
{
    switch (packet->request) {
    case CONTROL_COMMAND:
        answer(caller, !supervisor->freeze && packet_send(supervisor->sandbox->init_socket,
                                                          &(char){INIT_REQUEST_COMMAND}, 1, &fd, 1));
        break;
    case CONTROL_VISIT:
        receive(supervisor, caller, fd);
        break;
    case CONTROL_LEAVE:
        visits_end(supervisor, &caller->guest, packet);
        await_sync(supervisor, caller);
        break;
    case CONTROL_SYNC:
        await_sync(supervisor, caller);
        break;
    case CONTROL_RELOAD:
        reload(supervisor, caller, fd);
        break;
    case CONTROL_RESUME:
        answer(caller, tripwire_resume(supervisor, "operator (command line)"));
        break;
    case CONTROL_STAY:
        idle_timer_reset(supervisor);
        answer(caller, true);
        break;
    case CONTROL_GATEWAY:
        gateway_link_connect(&supervisor->gateway);
        answer(caller, true);
        break;
    case CONTROL_DOWN:
        uv_stop(&supervisor->loop);
        answer(caller, true);
        break;
    default:
        answer(caller, false);
    }
}

static void on_request(uv_poll_t *poll, int status, int events)
{
    struct caller *caller = (struct caller *)poll;
    struct visit_leave packet = {0}; /* the longest request */
    int fd;

    (void)status;
    (void)events;
    packet_receive(caller->fd, &packet, sizeof packet, &fd, 1);
    serve(poll->loop->data, caller, &packet, fd);
    if (fd >= 0)
        close(fd);
}

void callers_on_connection(uv_poll_t *poll, int status, int events)
{
    struct supervisor *supervisor = poll->loop->data;
    int fd = accept4(supervisor->control_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct caller *caller = fd >= 0 ? calloc(1, sizeof *caller) : NULL;

    (void)status;
    (void)events;
    if (!caller || uv_poll_init(poll->loop, &caller->poll, fd) != 0) {
        free(caller);
        close(fd);
        return;
    }
    caller->fd = fd;
    list_append(&supervisor->callers, &caller->link);
    uv_poll_start(&caller->poll, UV_READABLE, on_request);
}
