/* How other parsers read what Postern passes on: llhttp as a server or a client would use it, and OpenSSL. */
#pragma once

#include "base/writer.h"

/* The caller releases it with oracle_free. */
struct oracle {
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
struct oracle oracle_requests(struct slice bytes);
struct oracle oracle_responses(struct slice bytes, bool answers_head);
void oracle_free(struct oracle *oracle);

struct server_name {
    bool is_accepted; /* OpenSSL has got as far as its ClientHello callback */
    bool is_present;
    size_t length;
    char text[KIB];
};

struct server_name oracle_hello(struct slice bytes);

/* One for allowed.test. OpenSSL must accept it, or its silence would prove nothing. */
struct slice oracle_sound_hello(void);
