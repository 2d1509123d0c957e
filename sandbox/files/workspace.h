/* The folder through which a sandbox and the host exchange files. */
#pragma once

#include "base/error.h"
#include "sandbox/spec.h"

#define DEERFLOW_FOLDER "/mnt/user-data"

/* Adds its mounts to the spec. Without a path it makes a private one. */
MUST_USE bool workspace_mount(struct spec *spec, const char *path, struct error *error);

/* Where the sandbox sees it. */
const char *workspace_target(const struct spec *spec);

bool workspace_is_private(const char *path);

/* Removes a private one that holds no file. Returns whether a private one stays. */
bool workspace_tidy(const char *path);

/* The same once its sandbox is down, with a notice of where a private one stays. */
void workspace_keep(const char *path);

/* Removes a private one with all that is in it. */
bool workspace_discard(const char *path, struct error *error);
