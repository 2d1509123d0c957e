/* What a supervisor accepts from a sidecar, which may have been taken over. */

#include <sys/socket.h>
#include <unistd.h>

#include "channel/sidecar_link.h"
#include "tests/unit/support.h"

#define OURS "\"v\":1,\"sandbox\":\"box\",\"instance\":\"1\""
#define RECORD(event, more) "{" OURS ",\"event\":\"" event "\"" more "}"
#define APPROVAL(host, by) \
    RECORD("approval", ",\"request_id\":\"ab\",\"host\":\"" host \
                       "\",\"port\":443,\"decision\":\"allow_sandbox\",\"decided_by\":\"" by "\"")

struct pair {
    struct sidecar_link link;
    int sidecar;
    size_t written;
};

static bool count_record(void *pair, struct slice line, const json_t *record)
{
    (void)line;
    (void)record;
    ((struct pair *)pair)->written++;
    return true;
}

static void begin(struct pair *pair)
{
    struct error error = {0};

    *pair = (struct pair){.link = sidecar_link_of(count_record, pair)};
    child_socket_pair(SOCK_STREAM, &pair->link.fd, &pair->sidecar);
    dprintf(pair->sidecar, "%s\n", RECORD("start", ""));
    assert_true(
        sidecar_link_begin(&pair->link, json_pack("{ss ss}", "name", "box", "instance", "1"), &error));
}

static void end(struct pair *pair)
{
    close(pair->sidecar);
    sidecar_link_end(&pair->link);
}

/* A line is either written to the log, or ends the link. */
static bool accepts(struct pair *pair, const char *line)
{
    size_t before = pair->written;

    dprintf(pair->sidecar, "%s\n", line);
    bool is_open = sidecar_link_advance(&pair->link) == SIDECAR_LINK_OPEN;
    CHECK(pair->written == before + (is_open ? 1 : 0) && pair->link.has_misbehaved != is_open,
          slice_of(line));
    return is_open;
}

TEST(sidecar_may_report_on_its_own_connections)
{
    static const char *const lines[] = {RECORD("egress", ""), RECORD("ingress", ""), RECORD("close", ""),
                                        RECORD("probe", ""),  RECORD("gap", ""),     RECORD("stop", "")};
    struct pair pair;

    begin(&pair);
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        CHECK(accepts(&pair, lines[i]), slice_of(lines[i]));
    end(&pair);
}

TEST(sidecar_may_not_speak_for_anyone_else)
{
    static const char *const lines[] = {
        RECORD("exec", ""),
        RECORD("exec_end", ""),
        RECORD("file", ""),
        RECORD("freeze", ""),
        RECORD("resume", ""),
        RECORD("end", ""),
        RECORD("start", ""),
        RECORD("reload", ""),
        RECORD("publish", ""),
        RECORD("approvals_void", ""),
        APPROVAL("a.test", "operator"),
        RECORD("exec", ",\"event\":\"egress\""),
        RECORD("egress", ",\"inner\":" RECORD("exec", "")),
        RECORD("egress", "\r"),
        "{\"sandbox\":\"other\",\"instance\":\"1\",\"event\":\"egress\"}",
        "{\"sandbox\":\"box\",\"instance\":\"2\",\"event\":\"egress\"}",
        "[]",
        "not JSON",
    };

    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct pair pair;

        begin(&pair);
        CHECK(!accepts(&pair, lines[i]), slice_of(lines[i]));
        end(&pair);
    }
}

TEST(sidecar_may_confirm_a_decision_once_and_as_it_was_given)
{
    static const struct {
        const char *first;
        const char *second;
    } rows[] = {
        {NULL, APPROVAL("b.test", "operator")},
        {NULL, APPROVAL("a.test", "someone else")},
        {APPROVAL("a.test", "operator"), APPROVAL("a.test", "operator")},
    };
    const struct decision decision = {.id = {"ab"},
                                      .host = name_of("a.test"),
                                      .port = 443,
                                      .kind = DECISION_ALLOW_SANDBOX,
                                      .by = "operator"};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct pair pair;

        begin(&pair);
        assert_true(sidecar_link_decide(&pair.link, &decision));
        assert_true(!rows[i].first || accepts(&pair, rows[i].first));
        CHECK(!accepts(&pair, rows[i].second), slice_of(rows[i].second));
        end(&pair);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sidecar_may_report_on_its_own_connections),
        cmocka_unit_test(sidecar_may_not_speak_for_anyone_else),
        cmocka_unit_test(sidecar_may_confirm_a_decision_once_and_as_it_was_given),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
