/* The demo's own small internet: a network namespace that nothing routes out of, with one web server. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <sys/types.h>

#define FAKE_NETWORK_ORIGIN "11.0.0.2"

/* Moves this process into it. `folder` takes its files. Says why it fails. */
MUST_USE bool fake_network_enter(const char *folder);
