/* The `docker` command, which brings the user's contexts and credentials. */
#pragma once

#include "base/error.h"
#include "system/child.h"

#define LABEL "org.postern."

#define ENGINE_TIMEOUT_MS 120000

/* The arguments of a `docker` command, as a list that can grow. */
#define ENGINE_COMMAND(...) engine_command((const char *const[]){__VA_ARGS__, NULL})

struct engine {
    const char *program;
    struct string_list choice; /* the variables that choose it, as NAME=VALUE */
    int shared_lock; /* if set, commands hold it too: a sandbox is alive until the last one has ended */

    /* From engine_read_version. */
    unsigned long major_version;
    const char *version;
    bool is_desktop;
    bool may_be_remote;
};

/* The choice that this process's variables and context make. A later `docker context use` does not change it.
 */
struct string_list engine_own_choice(void);

/* Must come before the rest. */
MUST_USE bool engine_find(struct engine *engine, struct string_list choice, struct error *error);

/* Two steps, so that other questions can be asked meanwhile. */
struct child engine_ask_version(const struct engine *engine);
MUST_USE bool engine_read_version(struct child *asking, struct engine *engine, struct error *error);

struct string_list engine_command(const char *const *arguments);

/* Adds --env for each NAME=VALUE. The values stay off the command line: give them to engine_spawn. */
void engine_name_variables(struct string_list *command, struct string_list variables);

/* Starts `docker` with the plan's argv as its arguments. Without `fds`, both outputs are captured. */
struct child engine_spawn(const struct engine *engine, struct child_plan plan, struct string_list variables);

/* Both outputs are captured. */
struct child engine_start(const struct engine *engine, struct string_list command);
struct child_result engine_run(const struct engine *engine, struct string_list command);

/* Its output; or NULL, and the error says that Docker could not do `what`. */
const char *engine_finish(struct child *child, const char *what, struct error *error);

/* The same for a command that may take another time than ENGINE_TIMEOUT_MS. */
const char *engine_finish_within(struct child *child, int timeout_ms, const char *what, struct error *error);

/* Starts a container, with one socket for its standard input and output. */
struct child engine_attach(const struct engine *engine, const char *container, int *streams);
