/*
 * A runtime uses the first configuration in its folder. So the installer writes a copy of the node's own,
 * with the plugin added, under a name that comes first. The node's file is never changed.
 */
#pragma once

#include "base/error.h"

/* Keeps the copy up to date until SIGTERM or SIGINT. */
MUST_USE bool installer_run(const char *programs, const char *configurations, struct error *error);
