/* The folder through which a sandbox and the host exchange files. */
#pragma once

#include "sandbox/spec.h"

#define DEERFLOW_FOLDER "/mnt/user-data"

/* Adds its mounts to the spec. Without a path it makes a private one. Says why it fails. */
MUST_USE bool workspace_mount(struct spec *spec, const char *path);

/* Where the sandbox sees it. */
const char *workspace_target(const struct spec *spec);

bool workspace_is_private(const char *path);

/* Removes a private one that holds no file. Returns whether a private one stays. */
bool workspace_tidy(const char *path);

/* Removes a private one with all that is in it. Says why it fails. */
bool workspace_discard(const char *path);
