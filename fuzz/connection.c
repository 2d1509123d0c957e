/*
 * A whole connection through the real proxy, once with its bytes whole and once split. The first part is what
 * the client sends, and the second what the origin answers. The first byte's low bit takes the proxy's pipes
 * away.
 */
#include "audit/entry.h"
#include "fuzz/fake_network.h"
#include "fuzz/oracle.h"
#include "fuzz/scratch.h"
#include "fuzz/target.h"

#include <string.h>

#define ALLOWED "\"decision\":\"allow\""
#define ESTABLISHED "HTTP/1.1 200 Connection established\r\n\r\n"

struct run {
    struct writer to_origin; /* before the origin has said anything */
    struct writer to_client;
    struct hostname asked;
    uint16_t port;
    enum reason reason;
    bool has_bad_chunk;
};

static bool may_be_looked_up(const struct hostname *name)
{
    const char *parent =
        name->length > strlen(".wild.test") ? name->text + name->length - strlen(".wild.test") : "";

    return strcmp(name->text, "allowed.test") == 0 || strcmp(name->text, "db.test") == 0 ||
           (strcmp(parent, ".wild.test") == 0 && strcmp(name->text, "denied.wild.test") != 0);
}

/* One turn at a time, to see each byte in the turn in which it goes. */
static void watch_turns(struct fake_network *network, struct run *run)
{
    for (int turn = 0; turn < 5; turn++) {
        size_t before = run->to_origin.length;
        uv_run(&network->proxy.loop, UV_RUN_NOWAIT);
        if (network->origin >= 0)
            scratch_receive(network->origin, &run->to_origin);
        HOLDS(before > 0 || run->to_origin.length == 0 ||
              target_contains(fake_network_log(network), ALLOWED));
    }
}

static void read_log(const struct fake_network *network, struct run *run)
{
    struct slice rest = fake_network_log(network);
    struct audit_entry entry;

    run->has_bad_chunk = target_contains(rest, "the chunked body is malformed");
    HOLDS(entry_parse(slice_cut(&rest, '\n'), &entry) == ENTRY_WHOLE &&
          entry_has(&entry, FIELD_EVENT, "egress"));
    run->reason = reason_named(entry.fields[FIELD_REASON]);
    HOLDS(entry_decides(&entry, run->reason ? "deny" : "allow"));
    HOLDS(run->asked.length == 0 ||
          (may_be_looked_up(&run->asked) && entry_has(&entry, FIELD_HOST, run->asked.text)));
    HOLDS(run->port == 0 || (run->port == entry_number(&entry, FIELD_PORT) &&
                             !slice_starts_with(hostname_slice(&run->asked), "private")));
    if (!run->reason)
        HOLDS(entry_parse(slice_cut(&rest, '\n'), &entry) == ENTRY_WHOLE &&
              entry_has(&entry, FIELD_EVENT, "close"));
    HOLDS(rest.length == 0);
}

static struct run run_once(struct slice request, struct slice answer, bool splits, bool has_pipes)
{
    struct fake_network *network = fake_network_begin();
    uint32_t seed = slice_hash(request);
    struct run run = {0};

    network->proxy.pool.pipe_limit = has_pipes;
    while (request.length > 0) {
        struct slice piece = splits ? target_take_piece(&request, &seed) : request;
        request.length = splits ? request.length : 0;
        send(network->client, piece.data, piece.length, MSG_NOSIGNAL);
        watch_turns(network, &run);
    }
    if (network->origin >= 0 && run.to_origin.length > 0) {
        scratch_send(&network->proxy.loop, network->origin, answer, splits);
        shutdown(network->origin, SHUT_WR);
    }
    for (size_t i = 0; i <= answer.length / 16; i++) /* each interim response takes a turn */
        scratch_settle(&network->proxy.loop);
    scratch_receive(network->client, &run.to_client);
    run.asked = network->asked;
    run.port = network->port;
    fake_network_end(network);
    read_log(network, &run);
    return run;
}

static void check_hello(const struct run *run)
{
    struct server_name name = oracle_hello(writer_result(&run->to_origin));
    struct hostname theirs;

    HOLDS(!name.is_accepted ||
          (hostname_parse((struct slice){name.text, name.length}, &theirs) == HOSTNAME_VALID &&
           hostname_equals(&theirs, &run->asked)));
}

/* Chunks follow the reads, so it is the bodies that must be the same. */
static void check_requests(const struct run runs[2])
{
    struct oracle oracles[2];

    for (size_t i = 0; i < 2; i++) {
        struct oracle *oracle = &oracles[i];
        *oracle = runs[i].reason ? (struct oracle){0} : oracle_requests(writer_result(&runs[i].to_origin));
        HOLDS(runs[i].reason ||
              (!oracle->has_failed && oracle->begun == 1 && oracle->heads == 1 && oracle->host_count == 1 &&
               slice_equals(writer_result(&oracle->host), runs[i].asked.text)));
    }
    HOLDS(oracles[0].completed == oracles[1].completed);
    HOLDS(runs[0].has_bad_chunk ||
          target_is_same(writer_result(&oracles[0].body), writer_result(&oracles[1].body)));
    oracle_free(&oracles[0]);
    oracle_free(&oracles[1]);
}

/* So it is with the responses. */
static void check_responses(const struct run runs[2])
{
    struct oracle oracles[2];

    for (size_t i = 0; i < 2; i++) {
        struct slice bytes = writer_result(&runs[i].to_client);
        if (slice_starts_with(bytes, ESTABLISHED))
            bytes = slice_after(bytes, strlen(ESTABLISHED));
        oracles[i] = oracle_responses(bytes, slice_starts_with(writer_result(&runs[i].to_origin), "HEAD "));
    }
    HOLDS(oracles[0].status == oracles[1].status && oracles[0].completed == oracles[1].completed);
    HOLDS(target_is_same(writer_result(&oracles[0].body), writer_result(&oracles[1].body)));
    oracle_free(&oracles[0]);
    oracle_free(&oracles[1]);
}

void target_run(struct slice input)
{
    bool has_pipes = target_take_byte(&input) % 2 == 0;
    struct slice request = slice_first(target_take_part(&input), 80 * KIB);
    struct run runs[] = {run_once(request, input, false, has_pipes),
                         run_once(request, input, true, has_pipes)};
    const struct run *whole = &runs[0];

    /* A bad chunk that comes with its head is refused sooner than one that follows it. */
    HOLDS(whole->reason == runs[1].reason || whole->has_bad_chunk);
    for (size_t i = 0; i < 2; i++)
        HOLDS(!runs[i].reason || runs[i].to_origin.length == 0);
    if (whole->port == PORT_HTTP || runs[1].port == PORT_HTTP) {
        check_requests(runs);
        if (!whole->has_bad_chunk && !runs[1].has_bad_chunk)
            check_responses(runs);
    } else if (!whole->reason) {
        HOLDS(target_is_same(writer_result(&whole->to_origin), writer_result(&runs[1].to_origin)));
        HOLDS(target_is_same(writer_result(&whole->to_client), writer_result(&runs[1].to_client)));
        HOLDS(target_is_same(writer_result(&whole->to_origin),
                             slice_after(request, request.length - whole->to_origin.length)));
        if (whole->port == PORT_HTTPS)
            check_hello(whole);
    }
    for (size_t i = 0; i < 2; i++) {
        free(runs[i].to_origin.data);
        free(runs[i].to_client.data);
    }
}
