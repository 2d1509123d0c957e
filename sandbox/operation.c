#include "sandbox/operation.h"

#include "program/message.h"
#include "sandbox/local/strings_file.h"
#include "system/packet.h"

#include <sys/socket.h>
#include <unistd.h>

struct visit visit_begin(const json_t *record, const char *operation, const char *reason,
                         struct string_list subject)
{
    struct visit visit = {control_connect(record)};
    char answer[VISIT_ANSWER_MAX + 1] = "";
    struct string_list heading = {0};

    STRING_LIST_ADD(&heading, operation, reason);
    int strings = strings_file_make(heading, subject);
    if (visit.fd >= 0 && strings >= 0 && packet_send(visit.fd, &(char){CONTROL_VISIT}, 1, &strings, 1))
        control_await(visit.fd, answer, VISIT_ANSWER_MAX);
    close(strings);
    visit.answer = (enum control_answer)answer[0];
    if (visit.answer == CONTROL_DONE)
        return visit;
    close(visit.fd);
    visit.fd = -1;
    visit.failure = answer[1] ? arena_string(answer + 1) : "the sandbox has ended, or does not answer";
    return visit;
}

static bool is_notice(const char *answer)
{
    return answer[0] == CONTROL_NOTICE || answer[0] == CONTROL_FROZEN || answer[0] == CONTROL_THAWED;
}

void visit_take_notices(const struct visit *visit, bool *is_frozen)
{
    char answer[VISIT_ANSWER_MAX + 1];

    for (ssize_t count;
         (count = recv(visit->fd, answer, VISIT_ANSWER_MAX, MSG_DONTWAIT)) > 0 && is_notice(answer);) {
        message("%.*s", (int)count - 1, answer + 1);
        *is_frozen = answer[0] == CONTROL_NOTICE ? *is_frozen : answer[0] == CONTROL_FROZEN;
    }
}

void visit_leave(struct visit *visit, int status, bool has_timed_out)
{
    struct visit_leave leave = {CONTROL_LEAVE, (uint8_t)status, has_timed_out};
    char answer[VISIT_ANSWER_MAX + 1];

    send(visit->fd, &leave, sizeof leave, MSG_NOSIGNAL);
    for (ssize_t count;
         (count = control_await(visit->fd, answer, VISIT_ANSWER_MAX)) > 0 && is_notice(answer);)
        message("%.*s", (int)count - 1, answer + 1);
    close(visit->fd);
    visit->fd = -1;
}
