/* This user's own gateway: its files in the state folder, and how to find, start and stop it. */
#pragma once

#include "approval/client/gateway_endpoint.h"
#include "base/error.h"
#include "base/string_list.h"

#define LOCAL_GATEWAY_FORMAT_VERSION 1
#define LOCAL_GATEWAY_USUAL_PORT 7070

const char *local_gateway_file(const char *name);

bool local_gateway_runs(void);

/* Where it listens, or last did. It is empty if it has never run. */
const char *local_gateway_last_url(void);

/* The flags of its last start, each as --FLAG=VALUE. */
struct string_list local_gateway_last_values(void);

/* Lets it find an audit log outside the state folder. */
void local_gateway_link_log(const char *path);

/* For its clients. Fills `endpoint` to call it as the operator. */
MUST_USE bool local_gateway_find(struct gateway_endpoint *endpoint, struct error *error);

/* Its page, with the token in the fragment, which a browser sends nowhere. */
const char *local_gateway_link(const struct gateway_endpoint *found);

/* Starts one in the background unless it runs, with these flags or else the last ones. */
MUST_USE bool local_gateway_start(struct string_list flags, struct gateway_endpoint *endpoint,
                                  struct error *error);

/* For one that runs. */
bool local_gateway_stop(struct error *error);

/* For the gateway itself, in this order. The first holds until the process ends. */
MUST_USE bool local_gateway_claim(struct gateway_endpoint *own, struct error *error);
int local_gateway_listen(const char *url, struct string_list flags, struct error *error);
void local_gateway_leave(void);
