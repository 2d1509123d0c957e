#include "approval/client/gateway_call.h"

#include "approval/client/gateway_socket.h"
#include "base/json.h"
#include "http/message.h"
#include "http/response.h"
#include "system/lines.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define ADDRESSES_MAX 8
#define CONNECT_TIMEOUT_MS 4000 /* for each address */
#define TIMEOUT_MS 10000        /* for the lookup, and for the answer */
#define ANSWER_MAX (4 * MIB)
#define READS_PER_TURN 16
#define INTERIM_ANSWERS_MAX 16

struct gateway_call {
    uv_timer_t timer;
    struct dns_question question;
    unsigned references; /* the timer's, and that of a lookup, which cannot be cancelled */
    struct gateway_endpoint *endpoint;
    gateway_call_callback *on_done; /* NULL once it has ended */
    void *owner;
    unsigned held_seconds;

    union socket_address addresses[ADDRESSES_MAX];
    size_t address_count;
    size_t tried;
    const char *failure; /* of the last address */
    struct gateway_socket *socket;

    struct writer request;
    size_t sent;
    struct http_message answer;
    unsigned interim_answers;
    unsigned status;
};

static void release(struct gateway_call *call)
{
    if (--call->references > 0)
        return;
    free(call->request.data);
    http_message_free(&call->answer);
    free(call);
}

static void on_timer_closed(uv_handle_t *timer)
{
    release(CONTAINER_OF(timer, struct gateway_call, timer));
}

void gateway_call_cancel(struct gateway_call *call)
{
    if (!call)
        return;
    call->on_done = NULL;
    gateway_socket_close(call->socket);
    uv_close((uv_handle_t *)&call->timer, on_timer_closed);
}

static void finish(struct gateway_call *call, const struct gateway_call_result *result)
{
    gateway_call_callback *on_done = call->on_done;

    gateway_call_cancel(call);
    on_done(call->owner, result);
}

static void fail(struct gateway_call *call, const char *cause)
{
    struct gateway_call_result result = {0};

    snprintf(result.failure, sizeof result.failure, "%s", cause);
    finish(call, &result);
}

static void deliver(struct gateway_call *call)
{
    struct slice text = writer_result(&call->answer.body);
    struct gateway_call_result result = {.status = call->status,
                                         .body = json_parse(text, JSON_REJECT_DUPLICATES)};
    bool is_success = call->status >= 200 && call->status < 300;

    if (!is_success && json_text(result.body, "message")[0])
        snprintf(result.failure, sizeof result.failure, "%s", json_text(result.body, "message"));
    else if (!is_success)
        snprintf(result.failure, sizeof result.failure, "it answered with status %u", call->status);
    else if (!json_is_object(result.body))
        snprintf(result.failure, sizeof result.failure, "its answer is not a JSON object");
    finish(call, &result);
    json_decref(result.body);
}

/* Starts again with what came after the head. */
static void pass_over_head(struct http_message *answer)
{
    struct http_message next = {.body_limit = answer->body_limit};
    struct slice rest = slice_after(writer_result(&answer->front), answer->scan.scanned);

    if (rest.length > 0)
        http_message_add(&next, rest);
    http_message_free(answer);
    *answer = next;
}

/* RFC 9110, section 15.2: 1xx answers may come first, though none was asked for. */
static void take_head(struct gateway_call *call)
{
    struct http_response response;

    if (http_response_parse(call->answer.head, (struct http_expectation){0}, &response).reason) {
        call->answer.state = HTTP_MESSAGE_MALFORMED;
    } else if (response.kind != HTTP_INTERIM) {
        call->status = response.status;
        http_message_expect(&call->answer, response.body);
    } else if (++call->interim_answers > INTERIM_ANSWERS_MAX) {
        call->answer.state = HTTP_MESSAGE_TOO_LARGE;
    } else {
        pass_over_head(&call->answer);
    }
}

/* The buffer holds a whole TLS record, so nothing is left inside OpenSSL when the turn is over. */
static void receive(struct gateway_call *call)
{
    struct http_message *answer = &call->answer;
    char bytes[16 * KIB];

    for (int i = 0; i < READS_PER_TURN && answer->state < HTTP_MESSAGE_WHOLE; i++) {
        ssize_t count = gateway_socket_receive(call->socket, bytes, sizeof bytes);
        if (count == GATEWAY_SOCKET_FAILED || (count == 0 && answer->front.length == 0)) {
            fail(call, count == 0 ? "it closed the connection" : call->socket->failure);
            return;
        }
        if (count == GATEWAY_SOCKET_WAIT)
            return;
        http_message_add(answer, (struct slice){bytes, (size_t)count});
        while (answer->state == HTTP_MESSAGE_AFTER_HEAD)
            take_head(call);
    }
    if (answer->state == HTTP_MESSAGE_WHOLE)
        deliver(call);
    else if (answer->state > HTTP_MESSAGE_WHOLE)
        fail(call,
             answer->state == HTTP_MESSAGE_TOO_LARGE ? "its answer is too large" : "its answer is garbled");
    else
        uv_poll_start(&call->socket->poll, UV_READABLE, call->socket->on_ready);
}

static void on_timeout(uv_timer_t *timer)
{
    fail(CONTAINER_OF(timer, struct gateway_call, timer), "it did not answer in time");
}

static void try_next_address(uv_timer_t *timer);

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct gateway_call *call = poll->data;

    (void)status; /* the next transfer names the error */
    (void)events;
    while (call->sent < call->request.length) {
        ssize_t count =
            gateway_socket_send(call->socket, slice_after(writer_result(&call->request), call->sent));
        if (count == GATEWAY_SOCKET_WAIT)
            return;
        if (count <= 0) {
            call->failure = count == 0 ? "it closed the connection" : call->socket->failure;
            try_next_address(&call->timer);
            return;
        }
        call->sent += (size_t)count;
        uv_timer_start(&call->timer, on_timeout, TIMEOUT_MS + 1000 * (uint64_t)call->held_seconds, 0);
    }
    receive(call);
}

static void try_next_address(uv_timer_t *timer)
{
    struct gateway_call *call = CONTAINER_OF(timer, struct gateway_call, timer);

    gateway_socket_close(call->socket);
    call->socket = NULL;
    call->sent = 0;
    while (!call->socket && call->tried < call->address_count) {
        const union socket_address *address = &call->addresses[call->tried++];
        call->socket =
            gateway_socket_open(call->endpoint, call->endpoint->is_unix ? NULL : address, on_ready, call);
        call->failure = call->socket ? "it did not answer in time" : strerror(errno);
    }
    if (!call->socket) {
        fail(call, call->failure);
        return;
    }
    uv_timer_start(timer, try_next_address, CONNECT_TIMEOUT_MS, 0);
    uv_poll_start(&call->socket->poll, UV_WRITABLE, on_ready);
}

static void on_resolved(struct dns_question *question, const struct dns_answer *answer)
{
    struct gateway_call *call = CONTAINER_OF(question, struct gateway_call, question);

    call->failure = answer->failure;
    for (size_t i = 0; i < answer->addresses.count && i < ADDRESSES_MAX; i++)
        call->addresses[call->address_count++] =
            socket_address_of(&answer->addresses.items[i], call->endpoint->port);
    if (call->on_done)
        uv_timer_start(&call->timer, try_next_address, 0, 0);
    release(call);
}

static bool write_request(struct writer *request, const struct gateway_endpoint *endpoint,
                          struct gateway_call_plan plan)
{
    size_t size = plan.body ? json_dumpb(plan.body, NULL, 0, JSON_COMPACT) : 0;

    const char *token = plan.token ? plan.token : endpoint->token.text;

    if (!writer_grow(request, size + strlen(plan.route) + strlen(endpoint->path) + 2 * KIB))
        return false;
    writer_format(request, "%s %s%s HTTP/1.1\r\nHost: %s\r\n", plan.method,
                  endpoint->is_unix ? "" : endpoint->path, plan.route, endpoint->authority);
    if (token[0])
        writer_format(request, "Authorization: Bearer %s\r\n", token);
    writer_format(request,
                  "Connection: close\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n", size);
    if (plan.body)
        request->length += json_dumpb(plan.body, request->data + request->length, size, JSON_COMPACT);
    return !request->failed;
}

struct gateway_call *gateway_call_start(struct gateway_endpoint *endpoint, struct gateway_call_plan plan,
                                        gateway_call_callback *on_done, void *owner)
{
    struct writer request = {0};
    struct gateway_call *call = write_request(&request, endpoint, plan) ? malloc(sizeof *call) : NULL;

    json_decref(plan.body);
    if (!call) {
        free(request.data);
        return NULL;
    }
    *call = (struct gateway_call){.question = {on_resolved},
                                  .references = 1,
                                  .endpoint = endpoint,
                                  .on_done = on_done,
                                  .owner = owner,
                                  .held_seconds = plan.held_seconds,
                                  .request = request,
                                  .answer.body_limit = ANSWER_MAX};
    uv_timer_init(endpoint->loop, &call->timer);
    if (endpoint->is_unix || endpoint->has_address) {
        call->addresses[call->address_count++] = endpoint->address;
        uv_timer_start(&call->timer, try_next_address, 0, 0);
    } else {
        call->references++;
        uv_timer_start(&call->timer, on_timeout, TIMEOUT_MS, 0);
        dns_client_ask(&endpoint->dns, &endpoint->name, &call->question);
    }
    return call;
}

struct blocking_call {
    uv_loop_t loop;
    struct gateway_call_result result;
};

static void on_result(void *owner, const struct gateway_call_result *result)
{
    struct blocking_call *blocking_call = owner;

    blocking_call->result = *result;
    json_incref(result->body);
    uv_stop(&blocking_call->loop);
}

struct gateway_call_result gateway_call_and_wait(const struct gateway_endpoint *endpoint,
                                                 struct gateway_call_plan plan)
{
    struct blocking_call blocking_call = {.result.failure = "the call could not be made"};
    struct gateway_endpoint started = *endpoint;
    struct error error = {0};
    sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN); /* OpenSSL writes without MSG_NOSIGNAL */

    INVARIANT(uv_loop_init(&blocking_call.loop) == 0);
    if (!gateway_endpoint_start(&started, &blocking_call.loop, plan.dns_server, &error)) {
        snprintf(blocking_call.result.failure, sizeof blocking_call.result.failure, "%.300s",
                 error_cause(&error).text);
        error_clear(&error);
        json_decref(plan.body);
    } else if (gateway_call_start(&started, plan, on_result, &blocking_call)) {
        uv_run(&blocking_call.loop, UV_RUN_DEFAULT);
    }
    gateway_endpoint_stop(&started);
    uv_run(&blocking_call.loop, UV_RUN_DEFAULT);
    uv_loop_close(&blocking_call.loop);
    signal(SIGPIPE, on_broken_pipe);
    return blocking_call.result;
}
