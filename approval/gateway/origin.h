/* Keeps other sites, and names that have been pointed at this address, away from the gateway. */
#pragma once

#include "base/string_list.h"
#include "http/head.h"

/* Both return the fault, or NULL. `names` are those of --host. */
const char *origin_check_host(const struct http_head *head, struct string_list names);
const char *origin_check_site(const struct http_head *head, struct string_list names);
