#include "docker/deerflow/link.h"

#include "audit/file.h"
#include "base/clock.h"
#include "system/programs.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static bool write_record(void *requests, struct slice line, const json_t *record)
{
    if (audit_file_append(STDOUT_FILENO, line) != (ssize_t)line.length)
        return false;
    requests_learn(requests, record);
    return true;
}

bool link_start(struct channel_link *link, json_t *setup, struct error *error)
{
    const char *program = programs_find(NULL, "postern-proxy", error);
    struct string_list argv = {0};
    int theirs;

    link->sidecar = sidecar_link_of(write_record, &link->requests);
    if (!program) {
        json_decref(setup);
        return false;
    }
    STRING_LIST_ADD(&argv, program, "--channel");
    child_socket_pair(SOCK_STREAM, &link->sidecar.fd, &theirs);
    const int fds[] = {theirs, theirs, STDERR_FILENO};
    link->sidecar.child = child_start(&(struct child_plan){argv, (const char *[]){NULL}, fds, COUNT_OF(fds)});
    close(theirs);
    return sidecar_link_begin(&link->sidecar, setup, error);
}

bool link_sync(struct channel_link *link)
{
    uint64_t id = ++link->last_sync; /* a late answer to an earlier one must not count */
    uint64_t deadline = clock_ms(CLOCK_MONOTONIC) + 1000 * (uint64_t)LINK_SYNC_SECONDS;
    bool is_open = sidecar_link_send(&link->sidecar, "sync", json_pack("{sI}", "id", (json_int_t)id));

    while (is_open && link->sidecar.synced < id) {
        uint64_t now = clock_ms(CLOCK_MONOTONIC);
        is_open = now < deadline &&
                  poll(&(struct pollfd){link->sidecar.fd, POLLIN}, 1, (int)(deadline - now)) > 0 &&
                  sidecar_link_advance(&link->sidecar) == SIDECAR_LINK_OPEN;
    }
    return is_open;
}

bool link_decide(struct channel_link *link, struct decision decision, const char *by)
{
    snprintf(decision.by, sizeof decision.by, "%s", by);
    return sidecar_link_decide(&link->sidecar, &decision);
}

bool link_record(struct channel_link *link, struct decision decision, const char *by)
{
    struct audit_record record;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    audit_record_begin(&record, &link->sidecar.filter.identity, now, "approval");
    audit_record_text(&record, "request_id", decision.id.text);
    audit_record_text(&record, "host", decision.host.text);
    audit_record_number(&record, "port", decision.port);
    audit_record_text(&record, "decision", decision_kind_words[decision.kind]);
    audit_record_text(&record, "decided_by", by);
    struct slice line = audit_record_end(&record);
    return audit_file_append(STDOUT_FILENO, line) == (ssize_t)line.length;
}
