/* How other parsers read what Postern passes on: llhttp as a server or a client would use it, and OpenSSL. */
#pragma once

#include "common/writer.h"

/* The caller releases it with witness_free. */
struct witness {
    bool has_failed;
    size_t begun; /* messages */
    size_t heads;
    size_t completed;
    bool is_upgrade;
    unsigned status;
    size_t host_count;
    struct writer host;
    struct writer body;
    bool is_in_host;
};

/* `answers_head` is for a response. */
struct witness witness_requests(struct slice bytes);
struct witness witness_responses(struct slice bytes, bool answers_head);
void witness_free(struct witness *witness);

struct server_name {
    bool is_accepted; /* OpenSSL has got as far as its ClientHello callback */
    bool is_present;
    size_t length;
    char text[KIB];
};

struct server_name witness_hello(struct slice bytes);

/* One for allowed.test. OpenSSL must accept it, or its silence would prove nothing. */
struct slice witness_sound_hello(void);
