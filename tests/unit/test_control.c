#include <sys/socket.h>
#include <unistd.h>

#include "base/json.h"
#include "sandbox/control/control.h"
#include "system/child.h"
#include "tests/unit/support.h"

static int ours;
static int theirs;

TEST(each_type_of_message_arrives_as_it_was_sent)
{
    for (enum control_type type = CONTROL_BEGIN; type <= CONTROL_STOPPED; type++) {
        assert_true(control_send(ours, type, json_pack("{si}", "number", type), -1));
        struct control_message message = control_receive(theirs, 0);
        assert_true(message.type == type && json_number_at(message.fields, "number") == type &&
                    message.fd < 0);
        control_release(&message);
    }
}

TEST(message_of_any_length_and_bytes_arrives_whole)
{
    static const size_t lengths[] = {1, 10 * KIB, 11 * KIB, 2 * MIB};

    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        char *bytes = memset(arena_alloc(lengths[i] + 1), '\xff', lengths[i]);

        assert_true(control_send(ours, CONTROL_BEGIN, json_pack("{so}", "path", json_from_bytes(bytes)), -1));
        struct control_message message = control_receive(theirs, 0);
        assert_true(strcmp(json_to_bytes(json_object_get(message.fields, "path")), bytes) == 0 &&
                    message.fd < 0);
        control_release(&message);
    }
}

TEST(only_down_and_gateway_started_are_understood_from_another_version)
{
    static const struct {
        const char *packet;
        enum control_type type;
    } rows[] = {
        {"{\"v\":99,\"type\":\"down\"}", CONTROL_DOWN},
        {"{\"v\":99,\"type\":\"gateway_started\"}", CONTROL_GATEWAY_STARTED},
        {"{\"v\":99,\"type\":\"resume\"}", CONTROL_OTHER_VERSION},
        {"{\"type\":\"reload\"}", CONTROL_OTHER_VERSION},
        {"{\"v\":3,\"type\":\"unknown\"}", CONTROL_NONE},
        {"{}", CONTROL_NONE},
        {"r", CONTROL_NONE},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_true(dprintf(ours, "%s", rows[i].packet) > 0);
        struct control_message message = control_receive(theirs, 0);
        CHECK(message.type == rows[i].type, slice_of(rows[i].packet));
        control_release(&message);
    }
}

TEST(error_keeps_its_lines_and_their_origins)
{
    struct error sent = {0};
    struct error received = {0};

    error_add(&sent, "the cause, with\ta tab and \xff");
    error_add_from(&sent, "file:1:2", "a detail\nof two lines");
    const char *lines = arena_copy(error_lines(&sent));
    assert_true(control_send(ours, CONTROL_FAILED, control_write_error(&sent), -1));
    struct control_message message = control_receive(theirs, 0);
    control_read_error(&message, &received);
    assert_string_equal(arena_copy(error_lines(&received)), lines);
    assert_string_equal(error_cause(&received).text, "the cause, with\\x09a tab and \\xff");
    error_clear(&received);
    control_release(&message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_of_message_arrives_as_it_was_sent),
        cmocka_unit_test(message_of_any_length_and_bytes_arrives_whole),
        cmocka_unit_test(only_down_and_gateway_started_are_understood_from_another_version),
        cmocka_unit_test(error_keeps_its_lines_and_their_origins),
    };

    child_socket_pair(SOCK_SEQPACKET, &ours, &theirs);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
