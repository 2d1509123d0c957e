/* Reads the acl and http_access lines of a squid.conf. All is in the arena. */
#pragma once

#include "config/import/draft.h"

#define SQUID_LINES_MAX 1000 /* of each: acl names, and http_access lines */
#define SQUID_TERMS_MAX 32

struct squid_word {
    struct slice text;
    struct place place;
};

struct squid_words {
    struct squid_word *items;
    size_t count;
};

struct squid_acl {
    struct squid_word name;
    struct slice type;
    struct squid_words values; /* of all its lines */
};

struct squid_conf {
    struct squid_acl *acls;
    size_t acl_count;
    struct squid_words *rules; /* http_access and include, each from its first word on */
    size_t rule_count;
};

/* Other directives become notes. */
struct squid_conf squid_conf_read(struct slice bytes, struct draft *draft);

/* NULL if there is none. */
struct squid_acl *squid_conf_find(const struct squid_conf *conf, struct slice name);
