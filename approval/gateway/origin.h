/* Protects the gateway from cross-site requests and from DNS rebinding. */
#pragma once

#include "base/string_list.h"
#include "http/head.h"
#include "policy/reason.h"

/* `names` are those of --host. */
struct refusal origin_check_host(const struct http_head *head, struct string_list names);
struct refusal origin_check_site(const struct http_head *head, struct string_list names);
