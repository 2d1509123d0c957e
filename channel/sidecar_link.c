#include "channel/sidecar_link.h"

#include "approval/client/messages.h"
#include "base/json.h"
#include "base/notice.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define START_TIMEOUT_MS 120000
#define END_TIMEOUT_MS 10000
#define RELOAD_TIMEOUT_SECONDS 10
#define SEND_TIMEOUT_MS 1000

struct sidecar_link sidecar_link_of(sidecar_link_writer *write_record, void *owner)
{
    return (struct sidecar_link){
        .fd = -1, .write_record = write_record, .owner = owner, .input.limit = CHANNEL_LINE_MAX};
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

static void take_synced(struct sidecar_link *link, const json_t *answer)
{
    json_t *traffic = json_object_get(answer, "traffic");

    if (json_number_at(answer, "id") != 0) {
        link->synced = (uint64_t)json_number_at(answer, "id");
        return;
    }
    json_decref(link->traffic);
    link->traffic = traffic ? json_incref(traffic) : json_null();
}

static enum sidecar_link_state take_record(struct sidecar_link *link, struct slice line, json_t *record)
{
    if (line.length > AUDIT_LINE_MAX || !record_filter_permits(&link->filter, record)) {
        link->has_misbehaved = true;
        return SIDECAR_LINK_ENDED;
    }
    if (!link->write_record(link->owner, line, record))
        return SIDECAR_LINK_STUCK;
    record_filter_count(&link->filter, record);
    if (strcmp(json_text(record, "event"), "publish") == 0)
        json_array_append_new(link->listens, json_string(json_text(record, "listen")));
    return SIDECAR_LINK_OPEN;
}

static enum sidecar_link_state take_line(struct sidecar_link *link, struct slice line)
{
    json_t *parsed = is_printable_line(line) ? json_parse(line, JSON_REJECT_DUPLICATES) : NULL;
    const char *type = json_text(parsed, "type");
    enum sidecar_link_state state = SIDECAR_LINK_OPEN;

    if (strcmp(type, "synced") == 0)
        take_synced(link, parsed);
    else if (strcmp(type, "requests") == 0)
        keep_requests(link, json_object_get(parsed, "requests"));
    else
        state = take_record(link, line, parsed);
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
    /* If the socket is full, this receipt is dropped: the next one covers it. */
    if (link->taken > before)
        lines_send_json(link->fd, json_pack("{ss sI}", "type", "written", "bytes", (json_int_t)link->taken),
                        MSG_DONTWAIT);
    return state;
}

static enum sidecar_link_state await_more(struct sidecar_link *link, int timeout_ms)
{
    if (lines_peek(&link->input).length == 0 && !child_await_input(&link->child, link->fd, timeout_ms))
        return SIDECAR_LINK_ENDED;
    return sidecar_link_advance(link);
}

bool sidecar_link_begin(struct sidecar_link *link, json_t *setup, struct error *error)
{
    struct record_filter *filter = &link->filter;
    struct timeval timeout = {.tv_sec = START_TIMEOUT_MS / 1000};
    enum sidecar_link_state state = SIDECAR_LINK_OPEN;

    snprintf(filter->identity.sandbox, sizeof filter->identity.sandbox, "%s", json_text(setup, "name"));
    snprintf(filter->identity.instance.text, sizeof filter->identity.instance.text, "%s",
             json_text(setup, "instance"));
    filter->publishes_due = json_array_size(json_object_get(json_object_get(setup, "relay"), "ports"));
    link->listens = json_array();
    setsockopt(link->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (!lines_send_json(link->fd, setup, 0))
        state = SIDECAR_LINK_ENDED;
    while (state == SIDECAR_LINK_OPEN && (!filter->has_started || filter->publishes_due > 0))
        state = await_more(link, START_TIMEOUT_MS);
    if (state == SIDECAR_LINK_OPEN)
        return true;
    if (state == SIDECAR_LINK_STUCK)
        return error_add(error, "cannot write the audit log: %s", strerror(errno));
    struct child_result result = sidecar_link_end(link);

    return error_add(error, "the sidecar did not start: %s",
                     result.errors[0] ? result.errors : "it gave no reason");
}

bool sidecar_link_ask_sync(struct sidecar_link *link, uint64_t id)
{
    return lines_send_json(link->fd, json_pack("{ss sI}", "type", "sync", "id", (json_int_t)id),
                           MSG_DONTWAIT);
}

bool sidecar_link_ask_traffic(struct sidecar_link *link)
{
    return lines_send_json(link->fd, json_pack("{ss si sb}", "type", "sync", "id", 0, "traffic", true),
                           MSG_DONTWAIT);
}

void sidecar_link_catch_up(struct sidecar_link *link, uint64_t id)
{
    bool is_open = link->fd >= 0 && sidecar_link_ask_sync(link, id);

    while (is_open && link->synced < id)
        is_open = await_more(link, END_TIMEOUT_MS) == SIDECAR_LINK_OPEN;
}

bool sidecar_link_send(struct sidecar_link *link, const char *type, json_t *fields)
{
    json_object_set_new(fields, "type", json_string(type));
    poll(&(struct pollfd){link->fd, POLLOUT}, 1, SEND_TIMEOUT_MS);
    return lines_send_json(link->fd, fields, MSG_DONTWAIT);
}

bool sidecar_link_decide(struct sidecar_link *link, const struct decision *decision)
{
    if (!sidecar_link_send(link, "decision", messages_decision(decision)))
        return false;
    record_filter_expect_approval(&link->filter, decision);
    return true;
}

bool sidecar_link_forget(struct sidecar_link *link)
{
    if (!sidecar_link_send(link, "forget", json_object()))
        return false;
    link->filter.voids_due++;
    return true;
}

bool sidecar_link_reload(struct sidecar_link *link, const struct policy *policy)
{
    json_t *command = channel_write_policy(policy);

    json_object_set_new(command, "type", json_string("reload"));
    int flags = fcntl(link->fd, F_GETFL);
    setsockopt(link->fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = RELOAD_TIMEOUT_SECONDS},
               sizeof(struct timeval));
    fcntl(link->fd, F_SETFL, flags & ~O_NONBLOCK);
    bool is_sent = lines_send_json(link->fd, command, 0);
    fcntl(link->fd, F_SETFL, flags);
    if (is_sent)
        link->filter.reloads_due++;
    else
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
    if (state == SIDECAR_LINK_STUCK && link->filter.has_started)
        notice("the last audit records could not be written: %s", strerror(errno));
    if (link->fd >= 0)
        close(link->fd);
    link->fd = -1;
    lines_free(&link->input);
    json_decref(link->listens);
    link->listens = NULL;
    keep_requests(link, NULL);
    json_decref(link->traffic);
    link->traffic = NULL;
    record_filter_free(&link->filter);

    struct child_result result = child_finish(&link->child, END_TIMEOUT_MS);

    if (link->has_misbehaved)
        result.errors = "it sent a record that no sidecar may write, so Postern stopped it";
    return result;
}
