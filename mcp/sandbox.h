/* The sandbox in which a client's tools work: started at their first use, or one that ran already. */
#pragma once

#include "cli/sandbox_options.h"
#include "launcher/launcher.h"

/* Set the first four, and leave the rest zero. */
struct lodging {
    struct sandbox_options options;
    const char *name; /* NULL for a random one */
    struct string_list service;
    bool only_attaches;

    struct spec spec;
    struct launch launch; /* its record is NULL until there is a sandbox */
    bool is_spent;        /* the spec has been prepared */
    bool is_own;
    bool has_restarted; /* the caller clears it once the model knows */
};

/* Comes first. Says what is wrong with the options. */
MUST_USE bool lodging_plan(struct lodging *lodging);

/* Returns NULL once there is a sandbox, or else words for the model. The operator's go to standard error. */
MUST_USE const char *lodging_enter(struct lodging *lodging);

/* Takes the sandbox down, if it was started here, and frees the rest. */
void lodging_leave(struct lodging *lodging);
