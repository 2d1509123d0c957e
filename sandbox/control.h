/* A supervisor's private socket. A request is one byte, and its answer is another. */
#pragma once

#include "system/lines.h"

enum control_request {
    CONTROL_COMMAND = 'c', /* with a socket, which goes to the sandbox's door */
    CONTROL_SYNC = 's',    /* answered once the log has every record that is due */
    CONTROL_RELOAD = 'r',  /* with the file of reloading.h; answered once the sidecar has the policy */
    CONTROL_DOWN = 'd',
    CONTROL_GATEWAY = 'g', /* this user's gateway has started */
    CONTROL_RESUME = 't',
    CONTROL_STAY = 'k',  /* the idle_timeout starts afresh, unless it has run out */
    CONTROL_VISIT = 'v', /* these two are visit.h's */
    CONTROL_LEAVE = 'l',
};

enum control_answer {
    CONTROL_NO_ANSWER,
    CONTROL_DONE = 'y',
    CONTROL_FAILED = 'n',

    /* To a visit. Each is followed by words. */
    CONTROL_REFUSED = 'x',
    CONTROL_NOTICE = 'm',
    CONTROL_FROZEN = 'z',
    CONTROL_THAWED = 't',
};

/* Both give -1 with errno set. */
int control_listen(const char *path);
int control_connect(const json_t *record);

/* As recv(2), but it gives up after a while. */
ssize_t control_await(int control, char *answer, size_t size);

/* `fd` may be -1. */
enum control_answer control_ask(const json_t *record, enum control_request request, int fd);

/* Without waiting for the answer. */
void control_tell(const json_t *record, enum control_request request);
