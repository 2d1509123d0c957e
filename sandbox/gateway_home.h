/* This user's own gateway: its files in the state folder, and how to find, start and stop it. */
#pragma once

#include "approval/client/remote.h"
#include "sandbox/keep.h"

#define GATEWAY_HOME_FORMAT_VERSION 1

const char *gateway_home_file(const char *name);

/* For its clients. Whether it runs; if so, `remote` calls it as the operator. */
MUST_USE bool gateway_home_find(struct remote *remote);

/* Its page, with the token in the fragment, which a browser sends nowhere. */
const char *gateway_home_link(const struct remote *found);

/* Starts one in the background unless it runs, with these flags or else the last ones. Says why it fails. */
MUST_USE bool gateway_home_start(struct words flags, struct remote *remote);

/* Says how it went. False if one still runs. */
bool gateway_home_stop(void);

/* For the gateway itself, in this order. Each says why it fails. The first holds until the process ends. */
MUST_USE bool gateway_home_claim(struct remote *own);
int gateway_home_listen(const char *url, struct words flags);
void gateway_home_leave(void);
