#include "docker/deerflow/link.h"

#include "approval/client/messages.h"
#include "common/channel.h"
#include "sandbox/programs.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static bool take_line(struct channel_link *link, struct slice line)
{
    json_t *parsed = json_loadb(line.data, line.length, 0, NULL);
    const char *event = json_text(parsed, "event");
    bool is_taken = parsed && (!event[0] || fwrite(line.data, line.length, 1, stdout) == 1);

    if (strcmp(json_text(parsed, "type"), "synced") == 0)
        link->synced = json_number_at(parsed, "id");
    link->has_started |= strcmp(event, "start") == 0;
    requests_learn(&link->requests, parsed);
    json_decref(parsed);
    return is_taken;
}

bool link_advance(struct channel_link *link)
{
    if (lines_fill(&link->input, link->fd) <= 0)
        return false;
    for (struct slice line; (line = lines_peek(&link->input)).length > 0; lines_drop(&link->input, line)) {
        if (!take_line(link, line))
            return false;
        link->taken += (json_int_t)line.length;
    }
    if (fflush(stdout) != 0)
        return false;
    lines_send_json(link->fd, json_pack("{ss sI}", "type", "written", "bytes", link->taken), 0);
    return true;
}

bool link_start(struct channel_link *link, json_t *setup)
{
    const char *sidecar = programs_find("postern-proxy");
    struct words argv = {0};
    int theirs;

    WORDS_ADD(&argv, sidecar, "--channel");
    child_socket_pair(SOCK_STREAM, &link->fd, &theirs);
    const int fds[] = {theirs, theirs, STDERR_FILENO};
    if (sidecar)
        link->sidecar = child_start(&(struct child_plan){argv, (const char *[]){NULL}, fds, COUNT_OF(fds)});
    close(theirs);
    link->input.limit = CHANNEL_LINE_MAX;
    for (bool is_open = lines_send_json(link->fd, setup, 0); is_open && !link->has_started;)
        is_open = link_advance(link);
    return link->has_started;
}

bool link_sync(struct channel_link *link)
{
    json_int_t id = link->synced + 1;
    bool is_open = lines_send_json(link->fd, json_pack("{ss sI}", "type", "sync", "id", id), 0);

    while (is_open && link->synced < id)
        is_open = link_advance(link);
    return is_open;
}

void link_decide(struct channel_link *link, const struct request *request, enum decision decision,
                 uint32_t seconds, const char *by)
{
    struct ruling ruling = request->ruling;

    ruling.decision = decision;
    ruling.seconds_left = seconds;
    snprintf(ruling.by, sizeof ruling.by, "%s", by);
    json_t *order = messages_ruling(&ruling);
    json_object_set_new(order, "type", json_string("decision"));
    lines_send_json(link->fd, order, 0);
}

int link_end(struct channel_link *link)
{
    shutdown(link->fd, SHUT_WR);
    while (link_advance(link))
        continue;
    close(link->fd);
    lines_free(&link->input);
    return child_finish(&link->sidecar).status;
}
