/* The `docker` command, which brings the user's contexts and credentials. Each function says why it fails. */
#pragma once

#include "system/child.h"
#include "system/lines.h"

#define LABEL "org.postern."

#define ENGINE_COMMAND(...) engine_command((const char *const[]){__VA_ARGS__, NULL})

struct engine {
    unsigned long major_version;
    const char *version;
    bool is_desktop;
    bool may_be_remote;
};

/* Must come before the rest. With a record, it chooses the engine that that sandbox is on. */
MUST_USE bool engine_find(const json_t *record);

/* Notes the chosen engine in a record. */
void engine_describe(json_t *record);

/* Two steps, so that other questions can be asked meanwhile. */
struct child engine_ask_version(void);
MUST_USE bool engine_read_version(struct child *asking, struct engine *engine);

/* Commands hold this lock too, so that a sandbox counts as alive until the last one has ended. */
void engine_share_lock(int fd);

struct string_list engine_command(const char *const *arguments);

/* The environment for `docker`, with these NAME=VALUE entries ready for engine_name_variables. */
const char *const *engine_environment(struct string_list variables);
void engine_name_variables(struct string_list *argv, struct string_list variables);

/* Both outputs are captured. */
struct child engine_start(struct string_list argv, struct string_list variables);
struct child_result engine_run(struct string_list argv);

/* Its output; or NULL, and says that Docker could not do `what`. */
const char *engine_finish(struct child *child, const char *what);

/* Starts a container, with one socket for its standard input and output. */
struct child engine_attach(const char *container, int *streams);
