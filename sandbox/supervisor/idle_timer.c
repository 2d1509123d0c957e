#include "sandbox/supervisor/idle_timer.h"

#include <string.h>
#include <sys/socket.h>

#include "base/json.h"
#include "sandbox/control/control.h"

/* A frozen sandbox waits for a person. An MCP server would start a new one, and so forget the violations. */
static void on_idle(uv_timer_t *timer)
{
    struct supervisor *supervisor = timer->loop->data;

    if (supervisor->users > 0 || supervisor->freeze ||
        (supervisor->violations > 0 && !supervisor->sandbox->spec->is_detached))
        return;
    control_send(supervisor->launcher_socket, CONTROL_IDLE, NULL, -1);
    context_end_sandbox(supervisor, "idle_timeout", "nobody used it for its idle_timeout, %u s",
                        supervisor->sandbox->spec->settings.idle_timeout);
}

void idle_timer_reset(struct supervisor *supervisor)
{
    const struct spec *spec = supervisor->sandbox->spec;

    uv_update_time(&supervisor->loop);
    if (spec->settings.idle_timeout > 0 && !spec->is_for_one_command)
        uv_timer_start(&supervisor->idle_timer, on_idle, 1000 * (uint64_t)spec->settings.idle_timeout, 0);
}

void idle_timer_enter(struct supervisor *supervisor)
{
    supervisor->users++;
}

void idle_timer_leave(struct supervisor *supervisor)
{
    if (supervisor->users > 0)
        supervisor->users--;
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
