/* How commands reach a gateway as a person: the one that --gateway names, or that of the login, or this
 * user's own. */
#pragma once

#include "approval/client/gateway_call.h"
#include "base/json.h"

struct gateway_choice {
    const char *url;
    const char *token_file;
};

/* clang-format off */
#define GATEWAY_CHOICE_FLAGS(choice) \
    {"gateway", .value = &(choice)->url}, \
    {"token-file", .value = &(choice)->token_file}

#define GATEWAY_CHOICE_HELP \
    "  --gateway URL          use this gateway, and not your own\n" \
    "  --token-file FILE      the file that holds your token for that gateway\n"
/* clang-format on */

/* Returns 0 with `gateway` filled, or else the exit status. */
MUST_USE int gateway_client_open(const struct gateway_choice *choice, struct gateway_endpoint *gateway,
                                 struct error *error);

/* The answer, which is the caller's. NULL on failure. */
json_t *gateway_client_call(const struct gateway_endpoint *gateway, const char *method, const char *route,
                            json_t *body, struct error *error);

/* To a file that only this user can read, or with NULL to standard output. */
MUST_USE bool gateway_client_write_token(const char *token, const char *path, struct error *error);

/* Who decides, for the history and the audit log. */
const char *gateway_client_user(void);
