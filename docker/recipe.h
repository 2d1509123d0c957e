/* The images that Postern makes of its own programs, with no registry. */
#pragma once

#include "base/error.h"
#include "base/string_list.h"
#include "docker/archive.h"
#include "docker/engine.h"

#define RECIPE_SIDECAR_PATH "/postern-proxy"

struct recipe {
    const char *name; /* the default */
    struct archive_entry
        entries[8]; /* up to one without a path; a source is the name of one of our programs */
    struct string_list instructions; /* as in a Dockerfile */
};

/* docker/Dockerfile says the same. */
struct recipe recipe_for_sidecar(void);
struct recipe recipe_for_gateway(void);
struct recipe recipe_for_deerflow(const char *ech);

/* Writes its files, and the libraries that they need, to a regular file. */
MUST_USE bool recipe_write(const struct recipe *recipe, int archive, struct error *error);
MUST_USE bool recipe_import(const struct recipe *recipe, const struct engine *engine, const char *name,
                            struct error *error);
