#include "docker/deerflow/link.h"

#include "audit/file.h"
#include "system/programs.h"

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
    const char *program = programs_find("postern-proxy", error);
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
    uint64_t id = link->sidecar.synced + 1;
    bool is_open = sidecar_link_send(&link->sidecar, "sync", json_pack("{sI}", "id", (json_int_t)id));

    while (is_open && link->sidecar.synced < id)
        is_open = sidecar_link_advance(&link->sidecar) == SIDECAR_LINK_OPEN;
    return is_open;
}

void link_decide(struct channel_link *link, const struct request *request, enum decision_kind kind,
                 uint32_t seconds, const char *by)
{
    struct decision decision = request->decision;

    decision.kind = kind;
    decision.seconds_left = seconds;
    snprintf(decision.by, sizeof decision.by, "%s", by);
    sidecar_link_decide(&link->sidecar, &decision);
}
