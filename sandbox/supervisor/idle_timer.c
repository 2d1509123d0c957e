#include "sandbox/supervisor/idle_timer.h"

#include "sandbox/supervisor/supervisor.h"

#include <string.h>
#include <sys/socket.h>

/* A frozen one waits for a person. An MCP client's would start afresh, and so be rid of its violations. */
static void on_idle(uv_timer_t *timer)
{
    struct supervisor *supervisor = timer->loop->data;

    if (supervisor->users > 0 || supervisor->freeze ||
        (supervisor->violations > 0 && !supervisor->sandbox->spec->is_detached))
        return;
    send(supervisor->tether, &(char){TETHER_IDLE}, 1, MSG_NOSIGNAL);
    supervisor_end(supervisor, "idle_timeout",
                   arena_format("nobody used it for its idle_timeout, %u s",
                                supervisor->sandbox->spec->settings.idle_timeout));
}

void idle_timer_reset(struct supervisor *supervisor)
{
    const struct spec *spec = supervisor->sandbox->spec;

    uv_update_time(&supervisor->loop);
    if (spec->settings.idle_timeout > 0 && !spec->is_for_one_command)
        uv_timer_start(&supervisor->idleness, on_idle, 1000 * (uint64_t)spec->settings.idle_timeout, 0);
}

void idle_timer_enter(struct supervisor *supervisor)
{
    supervisor->users++;
}

void idle_timer_leave(struct supervisor *supervisor)
{
    supervisor->users -= supervisor->users > 0;
    idle_timer_reset(supervisor);
}

/* The `close` of a connection on its way in has no host. */
void idle_timer_note(struct supervisor *supervisor, const json_t *record)
{
    const char *event = json_text(record, "event");

    if (strcmp(event, "ingress") == 0 && strcmp(json_text(record, "decision"), "allow") == 0)
        idle_timer_enter(supervisor);
    else if (strcmp(event, "close") == 0 && !json_text(record, "host")[0])
        idle_timer_leave(supervisor);
}
