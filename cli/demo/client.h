/* What the demo runs in its sandboxes, so that it needs no curl. */
#pragma once

/* `postern` is the client when it runs under this name. */
#define CLIENT_NAME "postern-demo-client"

/* `arguments` is "get NAME", "call METHOD NAME", "hello NAME SNI" or "direct ADDRESS". Returns 0 if it got
 * through, else 1. */
int client_main(char **arguments);
