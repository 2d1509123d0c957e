/*
 * Calls to the Docker Engine API, which Podman serves too. Each call has a connection of its own, so several
 * can be under way at once. An engine with no socket that we can open is reached through its command's
 * `system dial-stdio`.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "system/child.h"

#define LABEL "org.postern."

#define ENGINE_TIMEOUT_MS 120000

enum {
    ENGINE_NOT_FOUND = 404,
};

struct engine {
    struct string_list choice; /* see engine_choice.h */
    const char *name;          /* "Docker" or "Podman" */
    const char *program;       /* NULL if its command is not installed */
};

struct engine_call {
    const struct engine *engine;
    int fd;
    struct child dialer;
    const char *failure; /* if there is no connection */
};

struct engine_answer {
    int status;       /* of HTTP; 0 if there was no answer */
    const char *text; /* the body of a success, or the cause of a failure */
};

struct engine engine_of(struct string_list choice);

/* The one that engine_choice_own gives. */
MUST_USE bool engine_find(struct engine *engine, struct error *error);

/* `request` is a method and a path, such as "GET /info". It takes over `body`, which may be NULL. */
struct engine_call engine_begin(const struct engine *engine, const char *request, json_t *body);

/* The same with a tar archive in a regular file. */
struct engine_call engine_begin_upload(const struct engine *engine, const char *request, int archive);

struct engine_answer engine_await(struct engine_call *call, int timeout_ms);
bool engine_is_success(struct engine_answer answer);

/* The answer's body; or NULL, and the error says that the engine could not do `what`. */
const char *engine_finish(struct engine_call *call, const char *what, struct error *error);

/* engine_begin and engine_finish in one. */
const char *engine_ask(const struct engine *engine, const char *request, json_t *body, const char *what,
                       struct error *error);

/* For a call whose connection then carries a process's streams. Returns that connection, or -1. */
int engine_open_streams(const struct engine *engine, const char *request, json_t *body, const char *what,
                        struct error *error);

/* The API takes only UTF-8, so these put U+FFFD for other bytes. */
json_t *engine_text(const char *text);
json_t *engine_texts(struct string_list texts);

/* For a query's value. */
const char *engine_escape(const char *text);

/* A text member of the object that an answer holds. */
const char *engine_member(const char *answer, const char *key);
