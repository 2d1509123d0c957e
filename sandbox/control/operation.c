#include "sandbox/control/operation.h"

#include "base/notice.h"
#include "sandbox/control/control_client.h"

#include <poll.h>
#include <unistd.h>

static json_t *texts_to_json(struct string_list texts)
{
    json_t *list = json_array();

    for (size_t i = 0; i < texts.count; i++)
        list = json_append_or_fail(list, json_from_bytes(texts.items[i]));
    return list;
}

bool operation_begin(struct operation *operation, const struct sandbox_state *state,
                     struct operation_request request, struct error *error)
{
    struct control_message answer = {.fd = -1};

    *operation = (struct operation){.socket = control_client_connect(state, error)};
    if (operation->socket < 0)
        return false;
    json_t *fields =
        json_pack("{ss ss* so so sI sb}", "operation", request.name, "reason", request.reason, "subject",
                  texts_to_json(request.subject), "variables", texts_to_json(request.variables), "timeout",
                  (json_int_t)request.timeout, "has_terminal", request.has_terminal);
    if (control_send(operation->socket, CONTROL_BEGIN, fields, -1))
        answer = control_receive(operation->socket, CONTROL_ANSWER_TIMEOUT_MS);
    operation->number = (uint64_t)json_number_at(answer.fields, "number");
    if (answer.type != CONTROL_DONE) {
        control_read_error(&answer, error);
        close(operation->socket);
        *operation = (struct operation){.socket = -1, .is_blocked = answer.type == CONTROL_BLOCKED};
    }
    control_release(&answer);
    return operation->socket >= 0;
}

static void take_result(struct operation *operation, const json_t *fields)
{
    const json_t *vanishing = json_object_get(fields, "vanishing");

    operation->is_confirmed = true;
    operation->killed = (uint64_t)json_number_at(fields, "killed");
    operation->memory_kills = (uint64_t)json_number_at(fields, "memory_kills");
    for (size_t i = 0; i < json_array_size(vanishing); i++)
        STRING_LIST_ADD(&operation->vanishing, json_to_bytes(json_array_get(vanishing, i)));
}

/* Until the answer to `end` comes, or nothing does. */
static void take_notices(struct operation *operation, int timeout_ms, operation_notice_handler *take,
                         void *context)
{
    for (bool expects_more = true; expects_more;) {
        struct control_message message = control_receive(operation->socket, timeout_ms);

        if (message.type == CONTROL_FROZEN || message.type == CONTROL_THAWED)
            operation->is_frozen = message.type == CONTROL_FROZEN;
        if (message.type == CONTROL_TIMED_OUT || json_is_true(json_object_get(message.fields, "timed_out")))
            operation->has_timed_out = true;
        if (take && json_object_get(message.fields, "text"))
            take(context, message.type, json_text(message.fields, "text"));
        else if (json_text(message.fields, "text")[0] && message.type != CONTROL_WAITING)
            notice("%s", json_text(message.fields, "text"));
        if (message.type == CONTROL_DONE)
            take_result(operation, message.fields);
        expects_more = message.type != CONTROL_NONE && message.type != CONTROL_DONE;
        control_release(&message);
    }
}

void operation_take_notices(struct operation *operation, operation_notice_handler *take, void *context)
{
    take_notices(operation, 0, take, context);
}

bool operation_is_cut_short(const struct operation *operation)
{
    return poll(&(struct pollfd){operation->socket, POLLRDHUP}, 1, 0) > 0;
}

void operation_end(struct operation *operation, int status, enum operation_ending ending)
{
    control_send(operation->socket, CONTROL_END,
                 json_pack("{si sb sb}", "status", status, "is_lost", ending == OPERATION_LOST,
                           "is_abandoned", ending == OPERATION_ABANDONED),
                 -1);
    take_notices(operation, CONTROL_ANSWER_TIMEOUT_MS, NULL, NULL);
    close(operation->socket);
    operation->socket = -1;
}
