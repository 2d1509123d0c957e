#include "docker/engine.h"

#include "base/clock.h"
#include "docker/engine_choice.h"
#include "docker/podman_service.h"
#include "net/unix_socket.h"
#include "system/path.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define ANSWER_MAX (16 * MIB)
#define READ_SIZE (16 * KIB)
#define DIALER_END_MS 5000
#define END_OF_HEAD "\r\n\r\n"
#define SWITCHING_PROTOCOLS 101

/* In HTTP/1.0 an answer has no chunks, and ends with its connection. */
#define PLAIN "HTTP/1.0\r\n"
#define UPGRADING "HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n"

struct engine engine_of(struct string_list choice)
{
    bool is_podman = engine_choice_is_podman(choice);

    return (struct engine){choice, is_podman ? "Podman" : "Docker",
                           path_find_program(is_podman ? "podman" : "docker")};
}

bool engine_find(struct engine *engine, struct error *error)
{
    struct string_list choice;

    if (!engine_choice_own(&choice, error))
        return false;
    *engine = engine_of(choice);
    return true;
}

static void dial_through_command(struct engine_call *call)
{
    int fds[] = {[STDERR_FILENO] = CHILD_CAPTURED};
    struct string_list argv = {0};

    STRING_LIST_ADD(&argv, call->engine->program, "system", "dial-stdio");
    child_socket_pair(SOCK_STREAM, &call->fd, &fds[STDIN_FILENO]);
    fds[STDOUT_FILENO] = fds[STDIN_FILENO];
    call->dialer =
        child_start(&(struct child_plan){argv, engine_choice_environment(call->engine->choice).items, fds,
                                         COUNT_OF(fds), .dies_with_us = true});
    close(fds[STDIN_FILENO]);
}

/* The command may get through where we cannot, as when it is a script that calls sudo. */
static struct engine_call dial(const struct engine *engine)
{
    const char *socket = engine_choice_socket(engine->choice);
    struct engine_call call = {engine, socket ? unix_socket_connect(socket, SOCK_STREAM) : -1};
    struct error error = {0};

    if (call.fd >= 0)
        return call;
    if (socket && !engine->program)
        call.failure = arena_format("cannot connect to %s: %s.", socket, strerror(errno));
    else if (!engine->program)
        call.failure = arena_format("%s's command is not installed.", engine->name);
    else if (!engine_choice_needs_service(engine->choice))
        dial_through_command(&call);
    else if ((call.fd = podman_service_connect(engine->program, engine_choice_environment(engine->choice),
                                               &error)) < 0)
        call.failure = arena_string(error_cause(&error).text);
    error_clear(&error);
    return call;
}

/* A failure shows when the answer is read, with the engine's own reason if it has given one. */
static void send_all(int fd, struct slice bytes)
{
    for (ssize_t count = 0; count >= 0 && bytes.length > 0; bytes = slice_after(bytes, (size_t)count))
        count = send(fd, bytes.data, bytes.length, MSG_NOSIGNAL);
}

static struct engine_call send_request(const struct engine *engine, const char *request, const char *version,
                                       const char *type, struct slice body)
{
    struct engine_call call = dial(engine);

    setsockopt(call.fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ENGINE_TIMEOUT_MS / 1000},
               sizeof(struct timeval));
    send_all(call.fd,
             slice_of(arena_format(
                 "%s %sHost: docker\r\nContent-Type: application/%s\r\nContent-Length: %zu" END_OF_HEAD,
                 request, version, type, body.length)));
    send_all(call.fd, body);
    return call;
}

static struct engine_call send_json(const struct engine *engine, const char *request, const char *version,
                                    json_t *body)
{
    char *text = json_dumps(body, JSON_COMPACT);
    struct engine_call call = send_request(engine, request, version, "json", slice_of(text ? text : ""));

    free(text);
    json_decref(body);
    return call;
}

struct engine_call engine_begin(const struct engine *engine, const char *request, json_t *body)
{
    return send_json(engine, request, PLAIN, body);
}

struct engine_call engine_begin_upload(const struct engine *engine, const char *request, int archive)
{
    size_t size = (size_t)lseek(archive, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, archive, 0);

    if (bytes == MAP_FAILED)
        return (struct engine_call){engine, -1, .failure = strerror(errno)};
    struct engine_call call = send_request(engine, request, PLAIN, "x-tar", (struct slice){bytes, size});

    munmap(bytes, size);
    return call;
}

/* With `only_head` it goes a byte at a time, since what follows is another reader's. */
static const char *receive(struct engine_call *call, int timeout_ms, bool only_head)
{
    uint64_t deadline = clock_ms(CLOCK_MONOTONIC) + (uint64_t)timeout_ms;
    struct writer received = {0};
    bool is_whole = false;

    while (!call->failure && !is_whole) {
        uint64_t now = clock_ms(CLOCK_MONOTONIC);

        if (now >= deadline || poll(&(struct pollfd){call->fd, POLLIN}, 1, (int)(deadline - now)) == 0) {
            call->failure = arena_format("it gave no answer in %d s", timeout_ms / 1000);
        } else if (received.length > ANSWER_MAX || !writer_grow(&received, READ_SIZE)) {
            call->failure = "its answer is too long";
        } else {
            ssize_t count = read(call->fd, received.data + received.length, only_head ? 1 : READ_SIZE);

            received.length += count > 0 ? (size_t)count : 0;
            is_whole = count <= 0 || (only_head && slice_contains(writer_result(&received), END_OF_HEAD));
        }
    }
    const char *text = received.length > 0 ? arena_copy(writer_result(&received)) : "";

    free(received.data);
    return text;
}

static int status_of(const char *answer)
{
    return slice_starts_with(slice_of(answer), "HTTP/1.") && strstr(answer, END_OF_HEAD)
               ? (int)strtol(answer + strlen("HTTP/1.0"), NULL, 10)
               : 0;
}

bool engine_is_success(struct engine_answer answer)
{
    return answer.status / 100 == 2;
}

static struct engine_answer conclude(struct engine_call *call, const char *received)
{
    struct engine_answer answer = {call->failure ? 0 : status_of(received), call->failure};

    close(call->fd);
    call->fd = -1;
    if (call->dialer.pid != 0) {
        const char *complaint =
            child_finish(&call->dialer, answer.status || call->failure ? 0 : DIALER_END_MS).errors;

        if (!answer.status && !answer.text && complaint[0])
            answer.text = complaint;
    }
    if (!answer.status)
        return (struct engine_answer){0, answer.text ? answer.text : "it closed the connection"};
    answer.text = strstr(received, END_OF_HEAD) + strlen(END_OF_HEAD);
    if (!engine_is_success(answer)) {
        const char *message = engine_member(answer.text, "message");

        answer.text = arena_copy(slice_trim(slice_of(message[0] ? message : answer.text)));
    }
    return answer;
}

struct engine_answer engine_await(struct engine_call *call, int timeout_ms)
{
    return conclude(call, receive(call, timeout_ms, false));
}

const char *engine_finish(struct engine_call *call, const char *what, struct error *error)
{
    struct engine_answer answer = engine_await(call, ENGINE_TIMEOUT_MS);

    if (engine_is_success(answer))
        return answer.text;
    error_add(error, "%s could not %s: %s", call->engine->name, what, answer.text);
    return NULL;
}

const char *engine_ask(const struct engine *engine, const char *request, json_t *body, const char *what,
                       struct error *error)
{
    struct engine_call call = engine_begin(engine, request, body);

    return engine_finish(&call, what, error);
}

int engine_open_streams(const struct engine *engine, const char *request, json_t *body, const char *what,
                        struct error *error)
{
    struct engine_call call = send_json(engine, request, UPGRADING, body);
    const char *head = receive(&call, ENGINE_TIMEOUT_MS, true);
    int status = status_of(head);

    if (status == SWITCHING_PROTOCOLS || status / 100 == 2) {
        setsockopt(call.fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0}, sizeof(struct timeval));
        return call.fd;
    }
    shutdown(call.fd, SHUT_WR);
    error_add(error, "%s could not %s: %s", engine->name, what,
              conclude(&call, arena_format("%s%s", head, receive(&call, ENGINE_TIMEOUT_MS, false))).text);
    return -1;
}

json_t *engine_text(const char *text)
{
    return json_from_any_text(slice_of(text));
}

json_t *engine_texts(struct string_list texts)
{
    json_t *array = json_array();

    for (size_t i = 0; i < texts.count; i++)
        json_array_append_new(array, engine_text(texts.items[i]));
    return array;
}

const char *engine_escape(const char *text)
{
    char *escaped = arena_alloc(3 * strlen(text) + 1);

    for (char *end = escaped; *text; text++)
        end += snprintf(end, sizeof "%00", strchr(ASCII_ALPHANUMERICS "-._", *text) ? "%c" : "%%%02X",
                        (unsigned char)*text);
    return escaped;
}

const char *engine_member(const char *answer, const char *key)
{
    json_t *object = json_loads(answer, JSON_DISABLE_EOF_CHECK, NULL);
    const char *text = arena_string(json_text(object, key));

    json_decref(object);
    return text;
}
