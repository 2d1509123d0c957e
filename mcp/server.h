/* Serves one MCP client on the standard streams. Calls run side by side, each in a process of its own. */
#pragma once

#include "mcp/sandbox.h"

/* Until the client has gone. False if it could not begin. */
bool mcp_server_run(struct mcp_sandbox *sandbox);
