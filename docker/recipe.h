/* The images that Postern makes of its own programs, with no registry. */
#pragma once

#include "base/error.h"
#include "base/string_list.h"
#include "docker/tar.h"

#define RECIPE_SIDECAR_PATH "/postern-proxy"

struct recipe {
    const char *name;            /* the default */
    struct tar_entry entries[8]; /* up to one without a path; a source is the name of one of our programs */
    struct string_list entry_point;
    struct string_list command;
    struct string_list variables; /* these two have NAME=VALUE */
    struct string_list labels;
    struct string_list health_check;
};

/* docker/Dockerfile says the same. */
struct recipe recipe_for_sidecar(void);
struct recipe recipe_for_gateway(void);
struct recipe recipe_for_deerflow(const char *ech);

/* For a sidecar with no launcher to tell it whom to trust. */
void recipe_add_authorities(struct recipe *recipe, const char *pem);

/* Writes its files, and the libraries that they need, to a regular file. `architecture` is as uname has it.
 */
MUST_USE bool recipe_write_files(const struct recipe *recipe, const char *architecture, int archive,
                                 struct error *error);
