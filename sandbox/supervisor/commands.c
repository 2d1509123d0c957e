#include "sandbox/supervisor/commands.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/exit_status.h"
#include "base/json.h"
#include "init/protocol.h"
#include "system/memory_kills.h"

/* Two turns, so that an answer which has come during a pause of the supervisor's own is read first. */
#define INIT_TURN_MS 10000
#define INIT_TURNS 2

/* An engine may start a command late, after the request to kill it. So that request is repeated. */
#define REPEAT_MS 1000
#define REPEATS_AFTER_THE_END 5

struct running_command {
    uv_timer_t timer; /* first, so that its address is the command's */
    struct link link;
    struct client *client;        /* NULL once it has gone, or has its answer */
    commands_end_handler *on_end; /* set once the client has sent `end` */
    uint64_t number;
    uint64_t began_at;
    uint64_t memory_kills_before;
    json_int_t status; /* from the client; -1 if it has sent none */
    uint64_t killed;
    json_t *vanishing;   /* paths, from PID 1 */
    unsigned unanswered; /* requests to PID 1 */
    unsigned turns_waited;
    unsigned repeats_left;
    char request; /* what PID 1 is asked */
    bool is_overdue;
    bool has_timed_out; /* it was overdue, and still ran */
    bool is_logged;
};

static void on_timer(uv_timer_t *timer);

static struct supervisor *supervisor_of(const struct running_command *command)
{
    return command->timer.loop->data;
}

static void note_memory_kills(struct supervisor *supervisor, uint64_t total)
{
    struct audit_record record;

    if (total <= supervisor->memory_kills)
        return;
    log_writer_begin(&supervisor->log, &record, "memory_kill");
    audit_record_number(&record, "processes", total - supervisor->memory_kills);
    log_writer_report(&supervisor->log, &record, LOG_FREE);
    supervisor->memory_kills = total;
}

void commands_check_memory(struct supervisor *supervisor)
{
    const char *cgroup = string_list_value(supervisor->sandbox->state.cgroups, "memory");

    if (cgroup)
        note_memory_kills(supervisor, memory_kills(cgroup));
}

static uint64_t memory_kills_during(const struct running_command *command)
{
    commands_check_memory(supervisor_of(command));
    return supervisor_of(command)->memory_kills - command->memory_kills_before;
}

static void log_end(struct running_command *command)
{
    struct supervisor *supervisor = supervisor_of(command);
    struct audit_record record;

    if (command->is_logged)
        return;
    command->is_logged = true;
    uint64_t kills = memory_kills_during(command);
    json_int_t status = command->has_timed_out ? EXIT_TIMED_OUT : command->status;

    file_watch_catch_up(&supervisor->files);
    log_writer_begin(&supervisor->log, &record, "exec_end");
    audit_record_number(&record, "command", command->number);
    audit_record_number(&record, "duration_ms", clock_ms(CLOCK_BOOTTIME) - command->began_at);
    if (status >= 0)
        audit_record_number(&record, "status", (uint64_t)status);
    if (command->has_timed_out || kills > 0)
        audit_record_text(&record, "reason", command->has_timed_out ? "timeout" : "out_of_memory");
    log_writer_report(&supervisor->log, &record, LOG_FREE);
}

static void free_command(uv_handle_t *timer)
{
    json_decref(((struct running_command *)timer)->vanishing);
    free(timer);
}

static void forget(struct running_command *command)
{
    list_remove(&command->link);
    uv_close((uv_handle_t *)&command->timer, free_command);
}

static void answer_client(struct running_command *command)
{
    struct client *client = command->client;

    log_end(command);
    json_decref(client->result);
    client->result = json_pack("{sb sI sI sO*}", "timed_out", command->has_timed_out, "killed",
                               (json_int_t)command->killed, "memory_kills",
                               (json_int_t)memory_kills_during(command), "vanishing", command->vanishing);
    client->command = NULL;
    command->client = NULL;
    command->on_end(client);
}

/* A paused container answers only once it is resumed, and nothing in it runs until then. */
static void go_on_without_an_answer(struct running_command *command)
{
    if (command->is_overdue && !command->has_timed_out && command->client) {
        command->has_timed_out = true;
        log_end(command);
        control_send(command->client->fd, CONTROL_TIMED_OUT, NULL, -1);
    }
    if (command->client && command->on_end)
        answer_client(command);
}

static void end_sandbox_instead(struct running_command *command)
{
    struct supervisor *supervisor = supervisor_of(command);

    context_end_sandbox(supervisor, "command_not_ended",
                        "its init did not confirm within %d s that it had killed command %" PRIu64,
                        INIT_TURNS * INIT_TURN_MS / 1000, command->number);
    clients_notify(supervisor, CONTROL_NOTICE,
                   "a command could not be killed in time, so the whole sandbox is ended");
    go_on_without_an_answer(command);
}

/* A frozen command must not run again, even to clean up. */
static char request_of(const struct running_command *command)
{
    if (supervisor_of(command)->freeze && command->request == INIT_REQUEST_TERMINATE)
        return INIT_REQUEST_END;
    if (supervisor_of(command)->freeze && command->request == INIT_REQUEST_GRACEFUL_TIMEOUT)
        return INIT_REQUEST_TIMEOUT;
    return command->request;
}

static void ask_init(struct running_command *command)
{
    struct supervisor *supervisor = supervisor_of(command);
    char line[INIT_LINE_MAX];
    int length = snprintf(line, sizeof line, "%c%" PRIu64 "\n", request_of(command), command->number);
    bool is_sent =
        send(supervisor->sandbox->init_socket, line, (size_t)length, MSG_NOSIGNAL | MSG_DONTWAIT) == length;

    if (is_sent)
        command->unanswered++;
    command->turns_waited = 0;
    uv_timer_start(&command->timer, on_timer, is_sent ? INIT_TURN_MS : REPEAT_MS, 0);
    if (supervisor->freeze)
        go_on_without_an_answer(command);
}

static void on_timer(uv_timer_t *timer)
{
    struct running_command *command = (struct running_command *)timer;
    struct supervisor *supervisor = supervisor_of(command);

    if (command->unanswered == 0) {
        ask_init(command);
        return;
    }
    command->turns_waited =
        command->request != INIT_REQUEST_QUERY && !supervisor->freeze ? command->turns_waited + 1 : 0;
    if (command->turns_waited == 0 && command->client && command->on_end)
        answer_client(command);
    if (command->turns_waited < INIT_TURNS)
        uv_timer_start(timer, on_timer, INIT_TURN_MS, 0);
    else
        end_sandbox_instead(command);
}

static void on_timeout(uv_timer_t *timer)
{
    struct running_command *command = (struct running_command *)timer;

    command->is_overdue = true;
    command->request = INIT_REQUEST_GRACEFUL_TIMEOUT;
    ask_init(command);
}

/* If nothing was killed, an overdue command has not started yet, or has finished before its client could say
 * so. */
static void take_answer(struct running_command *command, uint64_t killed)
{
    command->killed += killed;
    if (command->is_overdue && killed > 0) {
        command->has_timed_out = true;
        log_end(command);
    }
    if (command->unanswered == 0 || --command->unanswered > 0)
        return;
    if (command->client && command->on_end)
        answer_client(command);

    if (command->client && command->killed > 0)
        uv_timer_stop(&command->timer);
    else if (command->client || (command->killed == 0 && command->repeats_left-- > 0))
        uv_timer_start(&command->timer, on_timer, REPEAT_MS, 0);
    else
        forget(command);
}

static struct running_command *find(const struct supervisor *supervisor, uint64_t number)
{
    for (struct link *link = supervisor->commands.next; link != &supervisor->commands; link = link->next) {
        struct running_command *command = CONTAINER_OF(link, struct running_command, link);

        if (command->number == number)
            return command;
    }
    return NULL;
}

static void take_vanishing(struct running_command *command, struct slice path)
{
    struct arena_mark mark = arena_mark();

    if (json_array_size(command->vanishing) < INIT_VANISHING_MAX)
        command->vanishing = json_append_or_fail(command->vanishing ? command->vanishing : json_array(),
                                                 json_from_bytes(arena_copy(path)));
    arena_release(mark);
}

static void take_line(struct supervisor *supervisor, struct slice line)
{
    uint64_t number;
    uint64_t killed;
    uint64_t memory_kills;

    if (!slice_to_number(slice_cut(&line, ' '), UINT64_MAX, &number))
        return;
    struct running_command *command = find(supervisor, number);
    struct slice second = slice_cut(&line, ' ');

    if (command && slice_equals(second, INIT_VANISHING_WORD))
        take_vanishing(command, slice_trim(line));
    if (!slice_to_number(second, UINT32_MAX, &killed) ||
        !slice_to_number(slice_trim(line), INT64_MAX, &memory_kills))
        return;
    note_memory_kills(supervisor, memory_kills);
    if (command)
        take_answer(command, killed);
}

void commands_on_init(uv_poll_t *poll, int status, int events)
{
    struct supervisor *supervisor = poll->loop->data;
    struct lines *answers = &supervisor->init_answers;

    (void)events;
    answers->limit = 4 * KIB;
    ssize_t count = lines_fill(answers, supervisor->sandbox->init_socket);
    if (status != 0 || count == 0 || (count < 0 && errno != EAGAIN))
        uv_stop(poll->loop);
    for (struct slice line; (line = lines_peek(answers)).length > 0; lines_drop(answers, line))
        take_line(supervisor, line);
}

void commands_begin(struct client *client, uint64_t number, uint64_t timeout)
{
    struct supervisor *supervisor = client->poll.loop->data;
    struct running_command *command = malloc(sizeof *command);

    INVARIANT(command != NULL);
    commands_check_memory(supervisor);
    *command = (struct running_command){.client = client,
                                        .number = number,
                                        .began_at = clock_ms(CLOCK_BOOTTIME),
                                        .memory_kills_before = supervisor->memory_kills,
                                        .status = -1};
    client->command = command;
    list_append(&supervisor->commands, &command->link);
    uv_update_time(&supervisor->loop);
    uv_timer_init(&supervisor->loop, &command->timer);
    if (timeout > 0)
        uv_timer_start(&command->timer, on_timeout, 1000 * timeout, 0);
}

void commands_end(struct client *client, const json_t *fields, commands_end_handler *on_end)
{
    struct running_command *command = client->command;

    command->on_end = on_end;
    command->status = json_number_at(fields, "status");
    command->request =
        json_is_true(json_object_get(fields, "is_lost")) ? INIT_REQUEST_END : INIT_REQUEST_QUERY;
    if (json_is_true(json_object_get(fields, "is_abandoned")))
        command->request = INIT_REQUEST_TERMINATE;
    ask_init(command);
}

void commands_abandon(struct client *client)
{
    struct running_command *command = client->command;

    client->command = NULL;
    command->client = NULL;
    log_end(command);
    if (command->on_end)
        return;
    command->request = INIT_REQUEST_TERMINATE;
    command->repeats_left = REPEATS_AFTER_THE_END;
    ask_init(command);
}

void commands_close_all(struct supervisor *supervisor)
{
    while (!list_is_empty(&supervisor->commands))
        forget(CONTAINER_OF(supervisor->commands.next, struct running_command, link));
}
