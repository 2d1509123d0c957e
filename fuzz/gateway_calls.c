/*
 * Calls to the real gateway, one in each part, on a database that has one sandbox. A part that starts with
 * "=" is short for a call with a body: the token's letter (O or S), then the method and the route, and on the
 * next line the body.
 */
#include "approval/gateway/api/router.h"
#include "approval/gateway/host_facts.h"
#include "base/sha256.h"
#include "fuzz/oracle.h"
#include "fuzz/scratch.h"
#include "fuzz/target.h"
#include "net/unix_socket.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define CALLS_MAX 8
#define OPERATOR_TOKEN "oooooooooooooooooooooooooooooooo"
#define SIDECAR_TOKEN "ssssssssssssssssssssssssssssssss"

static bool is_alive(const char *instance)
{
    return instance != NULL;
}

static struct database database;
static struct gateway_options options = {.token = OPERATOR_TOKEN, .is_alive = is_alive};
static struct gateway gateway = {.options = &options, .database = &database};
static const char *socket_path;

static void start(void)
{
    int tcp = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in loopback = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};

    signal(SIGPIPE, SIG_IGN);
    socket_path = scratch_path("gateway.sock");
    options.logs = (struct log_folders){scratch_path("logs"), scratch_path("links"),
                                        scratch_path("summaries"), scratch_path("indexes")};
    gateway.summaries.folder = options.logs.summaries;
    gateway.instances_to_notify = json_object();
    HOLDS(mkdir(options.logs.summaries, 0700) == 0 &&
          bind(tcp, (struct sockaddr *)&loopback, sizeof loopback) == 0);
    HOLDS(database_open(&database, ":memory:", &(struct error){0}) && uv_loop_init(&gateway.loop) == 0);
    host_facts_load();
    jobs_init(&gateway.jobs, &gateway.loop);
    server_start(&gateway.server, &gateway.loop, &router_hooks, tcp,
                 unix_socket_listen(socket_path, SOCK_STREAM));
}

static void empty_database(void)
{
    json_t *values = json_pack("{ss}", "digest", sha256_of(slice_of(SIDECAR_TOKEN)).text);

    database_begin(&database, DURABILITY_NORMAL);
    database_run(&database, "DELETE FROM requests", NULL);
    database_run(&database, "DELETE FROM freezes", NULL);
    database_run(&database, "DELETE FROM connected", NULL);
    database_run(&database, "DELETE FROM traffic", NULL);
    database_run(&database, "DELETE FROM users", NULL);
    database_run(&database, "DELETE FROM sandboxes", NULL);
    database_run(&database,
                 "INSERT INTO sandboxes (instance, name, token_digest, is_local, seen_at) VALUES "
                 "(printf('%.32c', '1'), 'box', :digest, 0, now())",
                 values);
    HOLDS(database_commit(&database));
}

/* The changes that only an operator may make. */
static json_int_t count_operator_changes(void)
{
    database_begin(&database, DURABILITY_NORMAL);
    json_t *row = database_row(&database,
                               "SELECT (SELECT count(decision) FROM requests) + (SELECT count(verdict) FROM "
                               "freezes) + (SELECT abs(count(token_digest) - 1) + count(stopped_by) FROM "
                               "sandboxes) + (SELECT count(*) FROM users) AS count",
                               NULL);
    json_int_t count = json_number_at(row, "count");

    HOLDS(row && database_commit(&database));
    json_decref(row);
    return count;
}

static struct slice expand(struct slice part, struct writer *call)
{
    if (!slice_starts_with(part, "="))
        return part;
    struct slice line = slice_cut(&part, '\n');
    HOLDS(writer_grow(call, line.length + part.length + 256));
    writer_slice(call, slice_after(line, 2));
    writer_format(call,
                  " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %zu\r\n\r\n",
                  slice_starts_with(line, "=O") ? OPERATOR_TOKEN : SIDECAR_TOKEN, part.length);
    writer_slice(call, part);
    return writer_result(call);
}

/* A call that is unfinished, or held, has no answer. */
static void check_answer(struct slice call, struct slice answer)
{
    struct oracle oracle = oracle_responses(answer, false);
    json_t *body = json_loadb(oracle.body.data ? oracle.body.data : "", oracle.body.length, 0, NULL);
    bool is_json = target_contains(answer, "Content-Type: application/json");

    HOLDS(!oracle.has_failed && oracle.begun <= 1 && oracle.status < 500);
    HOLDS(!is_json || oracle.body.length == 0 || json_is_object(body));
    HOLDS(!is_json || oracle.status != 200 || target_contains(call, OPERATOR_TOKEN) ||
          target_contains(call, SIDECAR_TOKEN));
    json_decref(body);
    oracle_free(&oracle);
}

/* Returns whether it had the operator's token. */
static bool make_call(struct slice part)
{
    struct writer texts[2] = {0};
    struct slice call = expand(part, &texts[0]);
    bool is_operators = target_contains(call, OPERATOR_TOKEN);
    int fd = unix_socket_connect(socket_path, SOCK_STREAM);

    scratch_settle(&gateway.loop);
    scratch_send(&gateway.loop, fd, call, part.length % 4 == 0);
    while (gateway.loop.active_reqs.count > 0)
        uv_run(&gateway.loop, UV_RUN_ONCE);
    scratch_receive(fd, &texts[1]);
    close(fd);
    scratch_settle(&gateway.loop);
    HOLDS(texts[1].length > 0 || !slice_starts_with(part, "=") || target_contains(part, "wait="));
    check_answer(call, writer_result(&texts[1]));
    free(texts[0].data);
    free(texts[1].data);
    return is_operators;
}

void target_run(struct slice input)
{
    bool operator_has_called = false;

    if (!socket_path)
        start();
    empty_database();
    for (int i = 0; i < CALLS_MAX && input.length > 0; i++) {
        operator_has_called |= make_call(target_take_part(&input));
        HOLDS(operator_has_called || count_operator_changes() == 0);
    }
}
