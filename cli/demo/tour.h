/* The demo's steps, each taken with the real `postern` command. */
#pragma once

#include <stdbool.h>

/* The file in its folder that vouches for the web server. */
#define TOUR_AUTHORITY "authority.pem"

/* Runs in the fake network. `folder` takes its state. Returns whether every step went as it says. */
bool tour_run(const char *folder);
