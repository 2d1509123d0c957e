#include "sandbox/control/operation.h"

#include "base/notice.h"
#include "sandbox/control/control_client.h"

#include <unistd.h>

bool operation_begin(struct operation *operation, const struct sandbox_state *state, const char *name,
                     const char *reason, struct string_list subject, struct error *error)
{
    struct control_message answer = {.fd = -1};

    *operation = (struct operation){.socket = control_client_connect(state, error)};
    if (operation->socket < 0)
        return false;
    json_t *words = json_array();

    for (size_t i = 0; i < subject.count; i++)
        words = json_append_or_fail(words, json_from_bytes(subject.items[i]));
    if (control_send(operation->socket, CONTROL_BEGIN,
                     json_pack("{ss ss* so}", "operation", name, "reason", reason, "subject", words), -1))
        answer = control_receive(operation->socket, CONTROL_ANSWER_TIMEOUT_MS);
    if (answer.type != CONTROL_DONE) {
        control_read_error(&answer, error);
        close(operation->socket);
        *operation = (struct operation){.socket = -1, .is_blocked = answer.type == CONTROL_BLOCKED};
    }
    control_release(&answer);
    return operation->socket >= 0;
}

/* Until something else comes, or nothing does. */
static void take_notices(struct operation *operation, int timeout_ms)
{
    for (bool is_notice = true; is_notice;) {
        struct control_message message = control_receive(operation->socket, timeout_ms);

        if (message.type == CONTROL_FROZEN || message.type == CONTROL_THAWED)
            operation->is_frozen = message.type == CONTROL_FROZEN;
        is_notice = json_text(message.fields, "text")[0] != '\0';
        if (is_notice)
            notice("%s", json_text(message.fields, "text"));
        control_release(&message);
    }
}

void operation_take_notices(struct operation *operation)
{
    take_notices(operation, 0);
}

void operation_end(struct operation *operation, int status, bool has_timed_out)
{
    control_send(operation->socket, CONTROL_END,
                 json_pack("{si sb}", "status", status, "timed_out", has_timed_out), -1);
    take_notices(operation, CONTROL_ANSWER_TIMEOUT_MS);
    close(operation->socket);
    operation->socket = -1;
}
