/* The `secrets` list: values that the sidecar adds to requests, and the placeholders that stand for them. */
#pragma once

#include "policy/ruleset.h"

#define SECRETS_MAX 64
#define SECRET_NAME_MAX 64
#define SECRET_VALUE_MAX 8192
#define SECRET_PLACEHOLDER_MIN 8
#define SECRET_HEADERS_MAX 16
#define SECRET_HEADER_MAX 63

/* It owns what it points to. */
struct secret {
    char name[SECRET_NAME_MAX + 1];
    bool is_of_an_earlier_layer; /* so one of the same name takes its place */
    struct ruleset hosts;
    char headers[SECRET_HEADERS_MAX][SECRET_HEADER_MAX + 1]; /* in lower case and in byte order */
    size_t header_count;
    bool allows_other_credentials;
    char *placeholder;          /* NULL until it is chosen */
    bool has_fixed_placeholder; /* the operator wrote it */

    /* These are never shown, and are in no digest. */
    char *value;           /* NULL until its file has been read, or its command has run */
    char *variable;        /* that the value came from, or NULL */
    char *file;            /* or NULL */
    json_t *command;       /* an array of strings, or NULL */
    bool is_file_unusable; /* at the last look */
};

/* All zeros is empty. They are kept in order of name. */
struct secrets {
    struct secret *items;
    size_t count;
};

/* Takes over the secret, also after a mistake. */
void secrets_add(struct secrets *secrets, struct secret *secret, struct problems *problems,
                 struct place place);

struct secret *secrets_find(const struct secrets *secrets, const char *name);

/* The rule by which some secret names this host, or NULL. */
const struct ruleset_entry *secrets_match(const struct secrets *secrets, const struct hostname *host);

/*
 * Gives a placeholder to each secret that has a value and none yet: the one that it had in `before`, which
 * may be NULL, or else a random one. Fails if one would give a value away.
 */
MUST_USE bool secrets_choose_placeholders(struct secrets *secrets, const struct secrets *before,
                                          struct error *error);

void secrets_free(struct secrets *secrets);

/* The start of a value that only says what kind of key it is, like "ghp_". It is a C string too, and may be
 * empty. */
struct slice secret_public_prefix(struct slice value);

/* Replaces the value, and wipes the old one. Returns NULL, or why it cannot, as a clause that never quotes
 * it. */
MUST_USE const char *secret_set_value(struct secret *secret, struct slice value);

/* The same for the placeholder. */
MUST_USE const char *secret_set_placeholder(struct secret *secret, struct slice placeholder);

/* Wipes the value. */
void secret_free(struct secret *secret);
