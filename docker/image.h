/* The images of a sandbox. */
#pragma once

#include "base/error.h"
#include "docker/engine.h"
#include "docker/recipe.h"

struct image {
    const char *name;
    const char *id;
    struct string_list command; /* its entry point and default arguments */
    bool is_sidecar;
    bool has_our_init; /* its postern-init speaks this version of the protocol */
    bool has_inside_link;
    struct engine_call inspecting;
};

/* Starts to look for it. */
struct image image_look_up(const struct engine *engine, const char *name);

/* The name of the image that image_make_sidecar makes, from programs_digest. */
const char *image_own_name(const char *programs);

/* These finish the looking. The first pulls a missing image; the second makes it of our two programs. */
MUST_USE bool image_get(struct image *image, struct error *error);
MUST_USE bool image_make_sidecar(struct image *image, const char *architecture, struct error *error);

/* Gives up the looking, if it is not finished. */
void image_forget(struct image *image);

MUST_USE bool image_load(const struct engine *engine, const struct recipe *recipe, const char *name,
                         const char *architecture, struct error *error);
