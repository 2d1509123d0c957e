/* The parts of the policy files that `init` and `audit --suggest` write. */
#pragma once

#include "policy/service.h"

#include <stdio.h>

/* In quotes where YAML needs them. `remark` may be NULL. */
void policy_text_rule(FILE *to, const char *rule, bool is_commented_out, const char *remark);

/* An item of `services`, with `margin` in front of each line. `remark` may be NULL. */
void policy_text_service(FILE *to, const char *margin, const struct service *service, const char *remark);

/* An item of `requests`, and then each rule of its `allow`. `remark` may be NULL. */
void policy_text_request_host(FILE *to, const char *host, const char *remark);
void policy_text_request_rule(FILE *to, const char *rule, bool is_commented_out, const char *remark);
