/* TLS for the gateway's server. It works on bytes in memory, and the server does the reading and writing. */
#pragma once

#include "base/error.h"

#include <time.h>

/* Set the first two, and leave the rest zero. */
struct server_tls {
    const char *certificate_path;
    const char *key_path;
    struct ssl_ctx_st *context;
    struct timespec changed_at[2]; /* of those files, when they were last tried */
};

MUST_USE bool server_tls_load(struct server_tls *tls, struct error *error);

/* Takes up a renewed certificate. While the files cannot be used, the old one stays. */
void server_tls_refresh(struct server_tls *tls);

void server_tls_free(struct server_tls *tls);

/* NULL when memory runs out. */
struct ssl_st *server_tls_accept(const struct server_tls *tls);

void server_tls_take_input(struct ssl_st *session, struct slice bytes);

/* Returns the count of plain bytes, 0 if there are none yet, or -1 if the session has failed or ended. */
int server_tls_read(struct ssl_st *session, char *into, size_t size);

/* After its last bytes, the session is closed. */
MUST_USE bool server_tls_write(struct ssl_st *session, struct slice bytes, bool is_last);

/* Appends what is due to be sent. */
MUST_USE bool server_tls_take_output(struct ssl_st *session, struct writer *output);

/* Safe for NULL. */
void server_tls_end(struct ssl_st *session);
