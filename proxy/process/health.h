/* The health check of an image that has no other program to make it. */
#pragma once

#include "net/socket_address.h"

/* Asks /healthz there. */
MUST_USE bool health_check(const union socket_address *metrics, struct error *error);

/* For a sidecar that is starting. */
MUST_USE bool health_await(const union socket_address *metrics, struct error *error);
