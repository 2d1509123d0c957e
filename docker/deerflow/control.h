/*
 * What `docker exec PROXY python ...` runs. It passes the script's arguments to the server as one line of
 * JSON, and gets one back: `status`, and perhaps `output` or `error`.
 */
#pragma once

/* Not TCP, since the sandbox can reach every port. */
#define CONTROL_SOCKET "/tmp/postern.sock"
#define CONTROL_LINE_MAX 4096

/* Takes python's arguments, and returns the exit status. */
int control_main(char **arguments);
