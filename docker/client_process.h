/*
 * A forked process that stands in for one in a container, as `docker start --attach` and `docker exec` do: it
 * carries the standard streams, and ends with the same status.
 */
#pragma once

#include "docker/engine.h"

/*
 * Starts a container, with one socket for its standard input and output. Once that input has been closed and
 * the container's processes are gone, the child ends, and does not wait until the engine has tidied up.
 */
struct child client_process_attach(const struct engine *engine, const char *container, int *streams);

/* Starts one that takes no input, and captures its outputs. */
struct child client_process_run(const struct engine *engine, const char *container);

/*
 * `settings` are those of the API's exec call, and are taken over. With a Tty among them, the first
 * descriptor is a terminal, and SIGWINCH passes its size on. `unread_mark` may be NULL; see
 * INIT_UNREAD_INPUT_MARK.
 */
struct child client_process_execute(const struct engine *engine, const char *container, json_t *settings,
                                    const int fds[3], const char *unread_mark);
