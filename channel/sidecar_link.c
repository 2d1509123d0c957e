#include "channel/sidecar_link.h"

#include "program/message.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define START_TIMEOUT_MS 120000
#define END_TIMEOUT_MS 30000
#define ORDER_TIMEOUT_MS 1000

struct sidecar_link sidecar_link_of(struct log_writer log)
{
    return (struct sidecar_link){.fd = -1, .log = log, .input.limit = CHANNEL_LINE_MAX};
}

json_t *sidecar_link_setup(const struct spec *spec, const char *token)
{
    json_t *setup = json_pack("{ss si ss ss sb s[]}", "type", "setup", "v", CHANNEL_VERSION, "name",
                              spec->identity.sandbox, "instance", spec->identity.instance.text, "asks",
                              spec->asks, "refuse");

    json_object_update_new(setup, channel_policy(&spec->policy));
    if (spec->port_count > 0)
        json_object_set_new(setup, "relay", json_pack("{ss s[]}", "token", token, "ports"));
    return setup;
}

void sidecar_link_add_port(json_t *setup, const char *listen, uint16_t inside)
{
    json_array_append_new(json_object_get(json_object_get(setup, "relay"), "ports"),
                          json_pack("{ss si}", "listen", listen, "port", inside));
}

static bool is_printable_line(struct slice line)
{
    for (size_t i = 0; i + 1 < line.length; i++) {
        if (line.data[i] < ' ' || line.data[i] > '~')
            return false;
    }
    return true;
}

static void keep_requests(struct sidecar_link *link, json_t *requests)
{
    json_decref(link->requests);
    link->requests = json_incref(requests);
}

static enum sidecar_link_state take_line(struct sidecar_link *link, struct slice line)
{
    json_t *parsed = is_printable_line(line) ? json_loadb(line.data, line.length, 0, NULL) : NULL;
    const char *event = json_text(parsed, "event");
    bool is_refusal = json_object_get(parsed, "conn") && strcmp(json_text(parsed, "decision"), "deny") == 0;
    bool is_sync = strcmp(json_text(parsed, "type"), "synced") == 0;
    enum sidecar_link_state state = SIDECAR_LINK_OPEN;

    if (is_sync)
        link->synced = (uint64_t)json_number_at(parsed, "id");
    else if (strcmp(json_text(parsed, "type"), "requests") == 0)
        keep_requests(link, json_object_get(parsed, "requests"));
    else if (!event[0])
        state = SIDECAR_LINK_ENDED; /* no sound sidecar says anything else */
    else if (!log_writer_add(&link->log, line, is_refusal ? LOG_REFUSAL : LOG_FREE))
        state = SIDECAR_LINK_STUCK;
    else if (strcmp(event, "publish") == 0 && json_array_size(link->listens) < PUBLISHED_PORTS_MAX)
        json_array_append_new(link->listens, json_string(json_text(parsed, "listen")));
    if (is_sync)
        log_writer_log_dropped(&link->log);
    if (state == SIDECAR_LINK_OPEN && event[0] && link->on_record)
        link->on_record(link->listener, parsed);
    link->has_started |= state == SIDECAR_LINK_OPEN && strcmp(event, "start") == 0;
    json_decref(parsed);
    return state;
}

enum sidecar_link_state sidecar_link_advance(struct sidecar_link *link)
{
    enum sidecar_link_state state = SIDECAR_LINK_OPEN;
    uint64_t before = link->taken;

    if (lines_peek(&link->input).length == 0) {
        ssize_t count = lines_fill(&link->input, link->fd);
        if (count == 0 || (count < 0 && errno != EAGAIN))
            return SIDECAR_LINK_ENDED;
    }
    for (struct slice line; (line = lines_peek(&link->input)).length > 0;) {
        state = take_line(link, line);
        if (state != SIDECAR_LINK_OPEN)
            break;
        link->taken += line.length;
        lines_drop(&link->input, line);
    }
    /* A receipt that finds no room is made good by the next. */
    if (link->taken > before)
        lines_send_json(link->fd, json_pack("{ss sI}", "type", "written", "bytes", (json_int_t)link->taken),
                        MSG_DONTWAIT);
    return state;
}

static enum sidecar_link_state await_more(struct sidecar_link *link, int timeout_ms)
{
    if (lines_peek(&link->input).length == 0 && poll(&(struct pollfd){link->fd, POLLIN}, 1, timeout_ms) <= 0)
        return SIDECAR_LINK_ENDED;
    return sidecar_link_advance(link);
}

bool sidecar_link_begin(struct sidecar_link *link, json_t *setup)
{
    size_t ports = json_array_size(json_object_get(json_object_get(setup, "relay"), "ports"));
    struct timeval timeout = {.tv_sec = START_TIMEOUT_MS / 1000};
    enum sidecar_link_state state = SIDECAR_LINK_OPEN;

    link->listens = json_array();
    setsockopt(link->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (!lines_send_json(link->fd, setup, 0))
        state = SIDECAR_LINK_ENDED;
    while (state == SIDECAR_LINK_OPEN && (!link->has_started || json_array_size(link->listens) < ports))
        state = await_more(link, START_TIMEOUT_MS);

    if (state == SIDECAR_LINK_STUCK) {
        message("cannot write the audit log: %s", strerror(errno));
    } else if (state == SIDECAR_LINK_ENDED) {
        struct child_result result = sidecar_link_end(link);
        message("the sidecar did not start: %s", result.errors[0] ? result.errors : "it said nothing");
    }
    return state == SIDECAR_LINK_OPEN;
}

bool sidecar_link_ask_sync(struct sidecar_link *link, uint64_t id)
{
    return lines_send_json(link->fd, json_pack("{ss sI}", "type", "sync", "id", (json_int_t)id),
                           MSG_DONTWAIT);
}

bool sidecar_link_order(struct sidecar_link *link, const char *type, json_t *fields)
{
    json_object_set_new(fields, "type", json_string(type));
    poll(&(struct pollfd){link->fd, POLLOUT}, 1, ORDER_TIMEOUT_MS);
    return lines_send_json(link->fd, fields, MSG_DONTWAIT);
}

bool sidecar_link_reload(struct sidecar_link *link, const struct policy *policy)
{
    json_t *order = channel_policy(policy);

    json_object_set_new(order, "type", json_string("reload"));
    int flags = fcntl(link->fd, F_GETFL);
    fcntl(link->fd, F_SETFL, flags & ~O_NONBLOCK);
    bool is_sent = lines_send_json(link->fd, order, 0);
    fcntl(link->fd, F_SETFL, flags);
    if (!is_sent)
        sidecar_link_hang_up(link); /* it may have half of a line */
    return is_sent;
}

void sidecar_link_hang_up(struct sidecar_link *link)
{
    if (link->fd >= 0)
        shutdown(link->fd, SHUT_WR);
}

struct child_result sidecar_link_end(struct sidecar_link *link)
{
    enum sidecar_link_state state = link->fd < 0 ? SIDECAR_LINK_ENDED : SIDECAR_LINK_OPEN;

    sidecar_link_hang_up(link);
    while (state == SIDECAR_LINK_OPEN)
        state = await_more(link, END_TIMEOUT_MS);
    if (state == SIDECAR_LINK_STUCK && link->has_started)
        message("the last audit records could not be written: %s", strerror(errno));
    if (link->fd >= 0)
        close(link->fd);
    link->fd = -1;
    lines_free(&link->input);
    json_decref(link->listens);
    link->listens = NULL;
    keep_requests(link, NULL);
    return child_finish_within(&link->child, END_TIMEOUT_MS);
}
