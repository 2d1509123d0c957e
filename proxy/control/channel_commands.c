#include "proxy/control/channel_commands.h"

#include "approval/client/messages.h"
#include "base/json.h"
#include "channel/channel.h"
#include "config/document.h"
#include "proxy/control/reload.h"
#include "proxy/control/traffic.h"
#include "proxy/core/connection.h"
#include "proxy/inspection/origins.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static void answer_sync(struct proxy *proxy, const json_t *command)
{
    char text[SUMMARY_OPEN_MAX * 512];
    json_t *answer =
        json_pack("{ss sI so*}", "type", "synced", "id", json_number_at(command, "id"), "traffic",
                  json_object_get(command, "traffic") ? traffic_describe(&proxy->approvals) : NULL);
    size_t length = json_dumpb(answer, text, sizeof text - 1, JSON_COMPACT | JSON_ENSURE_ASCII);

    if (length > 0 && length < sizeof text) {
        text[length] = '\n';
        audit_log_add_line(&proxy->log, (struct slice){text, length + 1});
    }
    json_decref(answer);
}

bool channel_commands_dispatch(struct proxy *proxy, struct slice line, struct error *error)
{
    json_t *command = json_parse(line, 0);
    const char *type = json_text(command, "type");
    struct decision decision;
    struct policy policy;
    bool is_valid = true;

    if (strcmp(type, "written") == 0) {
        audit_log_take_receipt(&proxy->log, (uint64_t)json_number_at(command, "bytes"));
    } else if (strcmp(type, "decision") == 0 && messages_read_decision(command, &decision)) {
        approvals_apply(&proxy->approvals, &decision);
    } else if (strcmp(type, "forget") == 0) {
        approvals_forget(&proxy->approvals);
    } else if (strcmp(type, "freeze") == 0) {
        connection_freeze_all(proxy);
    } else if (strcmp(type, "thaw") == 0) {
        proxy->is_frozen = false;
    } else if (strcmp(type, "ask") == 0) {
        proxy->approvals.has_gateway = true;
    } else if (strcmp(type, "reload") == 0 && channel_read_policy(command, &policy, error)) {
        is_valid = reload_apply(proxy, &policy, error);
    } else if (strcmp(type, "secret") == 0 && channel_read_secret(command, &proxy->policy->secrets, error)) {
        origins_retire_all(proxy); /* nghttp2's buffers may still hold the old value */
    } else if (strcmp(type, "sync") == 0) {
        answer_sync(proxy, command);
    } else {
        is_valid = false;
    }
    json_decref(command);
    return is_valid;
}

/* Returns whether the channel is still good. */
static bool read_commands(struct channel_commands *commands, struct error *error)
{
    ssize_t count;

    while ((count = lines_fill(&commands->lines, endpoint_fd(commands->input))) > 0) {
        for (struct slice line; (line = lines_peek(&commands->lines)).length > 0;) {
            if (!channel_commands_dispatch(commands->proxy, line, error))
                return false;
            lines_drop(&commands->lines, line);
        }
    }
    return count < 0 && errno == EAGAIN;
}

static void on_ready(struct transport *input)
{
    struct channel_commands *commands = input->owner;
    struct error error = {0};

    if (read_commands(commands, &error))
        return;
    channel_commands_stop(commands);
    commands->on_lost(commands, &error);
}

bool channel_commands_start(struct channel_commands *commands, struct proxy *proxy, struct error *error)
{
    int fd = dup(STDIN_FILENO);

    commands->proxy = proxy;
    commands->lines = (struct lines){.limit = DOCUMENT_SIZE_MAX, .may_hold_secrets = true};
    if (fd >= 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0)
        commands->input = endpoint_open(&proxy->poller, fd, on_ready, commands);
    return commands->input || error_add(error, "cannot use the launcher's descriptors: %s", strerror(errno));
}

void channel_commands_stop(struct channel_commands *commands)
{
    transport_close(commands->input);
    commands->input = NULL;
    lines_free(&commands->lines);
}
