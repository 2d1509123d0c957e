/* The sandbox in which a client's tools work: started at their first use, or one that ran already. */
#pragma once

#include <limits.h>

#include "launcher/launcher.h"
#include "launcher/spec_builder.h"

/* Set the first two, and leave the rest zero. */
struct mcp_sandbox {
    struct spec_request request;
    bool only_attaches;

    struct arena_mark before_spec;
    struct spec spec;
    struct launch launch; /* its state is NULL until there is a sandbox */
    bool is_spec_used;
    bool is_own;
    bool has_restarted; /* the caller clears it once the model knows */

    /* What a restart keeps. */
    char name[SANDBOX_NAME_MAX + 1];
    char workspace[PATH_MAX];
};

/* Comes first, and checks the request. */
MUST_USE bool mcp_sandbox_plan(struct mcp_sandbox *sandbox, struct error *error);

/* Makes sure that there is a sandbox. */
MUST_USE bool mcp_sandbox_enter(struct mcp_sandbox *sandbox, struct error *error);

/* Takes the sandbox down, if it was started here, and frees the rest. */
void mcp_sandbox_leave(struct mcp_sandbox *sandbox);
