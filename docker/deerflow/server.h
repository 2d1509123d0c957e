/* The first process of the container: it keeps the sidecar, and takes one call at a time. */
#pragma once

/* Returns the exit status. */
int server_run(const char *ech);
