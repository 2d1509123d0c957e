#include "proxy/control/channel_commands.h"

#include "approval/client/messages.h"
#include "base/json.h"
#include "config/document.h"
#include "program/message.h"
#include "proxy/control/reload.h"
#include "proxy/core/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool obey(struct proxy *proxy, struct slice line)
{
    json_t *order = json_loadb(line.data, line.length, 0, NULL);
    const char *type = json_text(order, "type");
    struct decision decision;
    struct policy policy;
    struct error error = {0};
    bool is_understood = true;

    if (strcmp(type, "written") == 0) {
        audit_log_take_receipt(&proxy->log, (uint64_t)json_number_at(order, "bytes"));
    } else if (strcmp(type, "decision") == 0 && messages_read_decision(order, &decision)) {
        approvals_apply(&proxy->approvals, &decision);
    } else if (strcmp(type, "forget") == 0) {
        approvals_forget(&proxy->approvals);
    } else if (strcmp(type, "freeze") == 0) {
        connection_freeze_all(proxy);
    } else if (strcmp(type, "thaw") == 0) {
        proxy->is_frozen = false;
    } else if (strcmp(type, "ask") == 0) {
        proxy->approvals.has_gateway = true;
    } else if (strcmp(type, "reload") == 0 && channel_read_policy(order, &policy, &error)) {
        reload_apply(proxy, &policy);
    } else if (strcmp(type, "sync") == 0) {
        char text[64];
        struct writer answer = WRITER_OVER(text);
        writer_format(&answer, "{\"type\":\"synced\",\"id\":%lld}\n", json_number_at(order, "id"));
        audit_log_add_line(&proxy->log, writer_result(&answer));
    } else {
        is_understood = false;
    }
    message_error(&error);
    json_decref(order);
    return is_understood;
}

/* Returns whether the channel is still good. */
static bool read_orders(struct channel_commands *orders)
{
    ssize_t count;

    while ((count = lines_fill(&orders->lines, endpoint_fd(orders->input))) > 0) {
        for (struct slice line; (line = lines_peek(&orders->lines)).length > 0;) {
            if (!obey(orders->proxy, line))
                return false;
            lines_drop(&orders->lines, line);
        }
    }
    return count < 0 && errno == EAGAIN;
}

static void on_ready(struct transport *input)
{
    struct channel_commands *orders = input->owner;

    if (read_orders(orders))
        return;
    channel_commands_stop(orders);
    orders->on_lost(orders);
}

bool channel_commands_start(struct channel_commands *orders, struct proxy *proxy)
{
    int fd = dup(STDIN_FILENO);

    orders->proxy = proxy;
    orders->lines.limit = DOCUMENT_SIZE_MAX;
    if (fd >= 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0)
        orders->input = endpoint_open(&proxy->poller, fd, on_ready, orders);
    return orders->input != NULL;
}

void channel_commands_stop(struct channel_commands *orders)
{
    transport_close(orders->input);
    orders->input = NULL;
    lines_free(&orders->lines);
}
