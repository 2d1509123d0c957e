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

struct story {
    struct writer upstream; /* before the origin has said anything */
    struct writer downstream;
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
static void watch_turns(struct fake_network *world, struct story *story)
{
    for (int turn = 0; turn < 5; turn++) {
        size_t before = story->upstream.length;
        uv_run(&world->proxy.loop, UV_RUN_NOWAIT);
        if (world->origin >= 0)
            scratch_receive(world->origin, &story->upstream);
        HOLDS(before > 0 || story->upstream.length == 0 || target_contains(fake_network_log(world), ALLOWED));
    }
}

static void read_log(const struct fake_network *world, struct story *story)
{
    struct slice rest = fake_network_log(world);
    struct audit_entry entry;

    story->has_bad_chunk = target_contains(rest, "the chunked body is malformed");
    HOLDS(entry_parse(slice_cut(&rest, '\n'), &entry) == ENTRY_WHOLE &&
          entry_has(&entry, FIELD_EVENT, "egress"));
    story->reason = reason_named(entry.fields[FIELD_REASON]);
    HOLDS(entry_decides(&entry, story->reason ? "deny" : "allow"));
    HOLDS(story->asked.length == 0 ||
          (may_be_looked_up(&story->asked) && entry_has(&entry, FIELD_HOST, story->asked.text)));
    HOLDS(story->port == 0 || (story->port == entry_number(&entry, FIELD_PORT) &&
                               !slice_starts_with(hostname_slice(&story->asked), "private")));
    if (!story->reason)
        HOLDS(entry_parse(slice_cut(&rest, '\n'), &entry) == ENTRY_WHOLE &&
              entry_has(&entry, FIELD_EVENT, "close"));
    HOLDS(rest.length == 0);
}

static struct story play(struct slice request, struct slice answer, bool splits, bool has_pipes)
{
    struct fake_network *world = fake_network_begin();
    uint32_t seed = slice_hash(request);
    struct story story = {0};

    world->proxy.pool.pipe_limit = has_pipes;
    while (request.length > 0) {
        struct slice piece = splits ? target_take_piece(&request, &seed) : request;
        request.length = splits ? request.length : 0;
        send(world->client, piece.data, piece.length, MSG_NOSIGNAL);
        watch_turns(world, &story);
    }
    if (world->origin >= 0 && story.upstream.length > 0) {
        scratch_send(&world->proxy.loop, world->origin, answer, splits);
        shutdown(world->origin, SHUT_WR);
    }
    for (size_t i = 0; i <= answer.length / 16; i++) /* each interim response takes a turn */
        scratch_settle(&world->proxy.loop);
    scratch_receive(world->client, &story.downstream);
    story.asked = world->asked;
    story.port = world->port;
    fake_network_end(world);
    read_log(world, &story);
    return story;
}

static void check_hello(const struct story *story)
{
    struct server_name name = oracle_hello(writer_result(&story->upstream));
    struct hostname theirs;

    HOLDS(!name.is_accepted ||
          (hostname_parse((struct slice){name.text, name.length}, &theirs) == HOSTNAME_VALID &&
           hostname_equals(&theirs, &story->asked)));
}

/* Chunks follow the reads, so it is the bodies that must be the same. */
static void check_requests(const struct story stories[2])
{
    struct oracle witnesses[2];

    for (size_t i = 0; i < 2; i++) {
        struct oracle *witness = &witnesses[i];
        *witness =
            stories[i].reason ? (struct oracle){0} : oracle_requests(writer_result(&stories[i].upstream));
        HOLDS(stories[i].reason || (!witness->has_failed && witness->begun == 1 && witness->heads == 1 &&
                                    witness->host_count == 1 &&
                                    slice_equals(writer_result(&witness->host), stories[i].asked.text)));
    }
    HOLDS(witnesses[0].completed == witnesses[1].completed);
    HOLDS(stories[0].has_bad_chunk ||
          target_is_same(writer_result(&witnesses[0].body), writer_result(&witnesses[1].body)));
    oracle_free(&witnesses[0]);
    oracle_free(&witnesses[1]);
}

/* So it is with the responses. */
static void check_responses(const struct story stories[2])
{
    struct oracle witnesses[2];

    for (size_t i = 0; i < 2; i++) {
        struct slice bytes = writer_result(&stories[i].downstream);
        if (slice_starts_with(bytes, ESTABLISHED))
            bytes = slice_after(bytes, strlen(ESTABLISHED));
        witnesses[i] =
            oracle_responses(bytes, slice_starts_with(writer_result(&stories[i].upstream), "HEAD "));
    }
    HOLDS(witnesses[0].status == witnesses[1].status && witnesses[0].completed == witnesses[1].completed);
    HOLDS(target_is_same(writer_result(&witnesses[0].body), writer_result(&witnesses[1].body)));
    oracle_free(&witnesses[0]);
    oracle_free(&witnesses[1]);
}

void target_run(struct slice input)
{
    bool has_pipes = target_take_byte(&input) % 2 == 0;
    struct slice request = slice_first(target_take_part(&input), 80 * KIB);
    struct story stories[] = {play(request, input, false, has_pipes), play(request, input, true, has_pipes)};
    const struct story *whole = &stories[0];

    /* A bad chunk that comes with its head is refused sooner than one that follows it. */
    HOLDS(whole->reason == stories[1].reason || whole->has_bad_chunk);
    for (size_t i = 0; i < 2; i++)
        HOLDS(!stories[i].reason || stories[i].upstream.length == 0);
    if (whole->port == PORT_HTTP || stories[1].port == PORT_HTTP) {
        check_requests(stories);
        if (!whole->has_bad_chunk && !stories[1].has_bad_chunk)
            check_responses(stories);
    } else if (!whole->reason) {
        HOLDS(target_is_same(writer_result(&whole->upstream), writer_result(&stories[1].upstream)));
        HOLDS(target_is_same(writer_result(&whole->downstream), writer_result(&stories[1].downstream)));
        HOLDS(target_is_same(writer_result(&whole->upstream),
                             slice_after(request, request.length - whole->upstream.length)));
        if (whole->port == PORT_HTTPS)
            check_hello(whole);
    }
    for (size_t i = 0; i < 2; i++) {
        free(stories[i].upstream.data);
        free(stories[i].downstream.data);
    }
}
