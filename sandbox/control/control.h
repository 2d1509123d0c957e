/*
 * The control protocol: all that `postern` and a supervisor say to each other.
 *
 * A message is one packet on a Unix socket: a JSON object with `v` and `type`, and perhaps one descriptor.
 * One that is too long for a packet travels in a file in memory. Paths and arguments are as json_from_bytes
 * writes them.
 *
 * Each connection to the control socket carries one request, and gets `done`, or `failed` with `error`:
 *     begin            `operation`, `subject`, `timeout`, and `reason` if the client has refused it already.
 *                      A command or a file call is about to be made. It is logged, and may be answered
 *                      `blocked`. `done` has a command's `number`. Until the connection closes, the sandbox
 *                      counts as in use, and `notice`, `frozen` and `thawed` bring `text`. `timed_out`
 *                      comes if the command's time runs out during a freeze. If the connection closes
 *                      without `end`, the command is ended. With `has_terminal`, a connection that
 *                      waits for a person brings `waiting`, and `settled` comes when none does.
 *     end              after `begin` for a command: `status`, and `is_lost` or `is_abandoned` if it may still
 * run. It is answered after a sync, with `timed_out`, `killed`, `memory_kills` and `vanishing`. state the
 * answer has `state`, as the state file should have it enter with a socket, which goes to postern-init reload
 * a policy as on the channel, and its files' `paths`. The answer has the `network` blocks `before` and
 * `after`, and `has_new_credentials`. resume           ends a freeze keep_alive       restarts the idle
 * timer, unless it has run out gateway_started  this user's gateway has started down             ends the
 * sandbox A sync waits until the log has every record that the sidecar owes. `reload` is answered after one
 * too. `gateway_started` and `down` are understood whatever `v` says, so that any Postern can send them to
 * any supervisor.
 *
 * The launcher that has started a supervisor has a socket of its own. There it gets `done` with `state`, or
 * `failed`, for the start; `idle` if the idle timer runs out; and `stopped` once nothing runs, if nobody need
 * wait for the rest.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define CONTROL_VERSION 3

enum control_type {
    CONTROL_NONE, /* nothing has come, the socket has closed, or it made no sense */
    CONTROL_OTHER_VERSION,

    CONTROL_BEGIN,
    CONTROL_END,
    CONTROL_STATE,
    CONTROL_ENTER,
    CONTROL_RELOAD,
    CONTROL_RESUME,
    CONTROL_KEEP_ALIVE,
    CONTROL_GATEWAY_STARTED,
    CONTROL_DOWN,

    CONTROL_DONE,
    CONTROL_FAILED,
    CONTROL_BLOCKED,
    CONTROL_NOTICE,
    CONTROL_FROZEN,
    CONTROL_THAWED,
    CONTROL_WAITING,
    CONTROL_SETTLED,
    CONTROL_TIMED_OUT,
    CONTROL_IDLE,
    CONTROL_STOPPED,
};

struct control_message {
    enum control_type type;
    json_t *fields; /* may be NULL */
    int fd;         /* -1 for none */
};

/* Takes over `fields`, which may be NULL. The sender keeps `fd`, which may be -1. */
bool control_send(int socket, enum control_type type, json_t *fields, int fd);

/* The fields of `failed` or `blocked`, and back. The first clears the error. */
json_t *control_write_error(struct error *error);
void control_read_error(const struct control_message *message, struct error *error);

/* Waits as poll(2) does. The caller releases the message. */
struct control_message control_receive(int socket, int timeout_ms);
void control_release(struct control_message *message);
