/* `postern connect`: joins the standard streams to a tunnel through the sidecar. It needs only libc. */
#pragma once

/* `arguments` follow the command's name. Returns the exit status. */
int connect_main(char **arguments);
