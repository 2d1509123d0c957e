/* How a gateway is to run, from its flags. */
#pragma once

#include "base/error.h"
#include "base/string_list.h"
#include "net/socket_address.h"

enum gateway_file {
    GATEWAY_FILE_CERTIFICATE,
    GATEWAY_FILE_KEY,
    GATEWAY_FILE_PROXY_TOKEN,
    GATEWAY_FILE_BASE_POLICY,
    GATEWAY_FILE_WEBHOOK,
    GATEWAY_FILE_COUNT,
};

/* What is not given is NULL or empty. */
struct gateway_arguments {
    const char *listen;
    const char *url;
    struct string_list names;
    struct string_list groups;
    const char *files[GATEWAY_FILE_COUNT];
    bool takes_pods;
    union socket_address address;
};

/* Also fills `address`, and makes the files' paths whole. */
MUST_USE bool gateway_arguments_check(struct gateway_arguments *arguments, struct error *error);

/* As pairs of a flag and its value, for the next start. */
struct string_list gateway_arguments_to_flags(const struct gateway_arguments *arguments);

/* The host names that it answers to. */
struct string_list gateway_arguments_names(const struct gateway_arguments *arguments);

/* Of its page, without a last slash. */
const char *gateway_arguments_url(const struct gateway_arguments *arguments);
