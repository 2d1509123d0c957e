#include "launcher/backends.h"

#include <string.h>

#include "docker/backend.h"
#include "sandbox/local/backend.h"

const struct backend *backends_for_spec(const struct spec *spec)
{
    return spec->image ? &docker_backend : &local_backend;
}

const struct backend *backends_for_state(const struct sandbox_state *state, struct error *error)
{
    const struct backend *const all[] = {&local_backend, &docker_backend};

    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (strcmp(state->backend, all[i]->name) == 0)
            return all[i];
    }
    error_add(error,
              "%s has the backend \"%s\", which this Postern does not know: use the one that started it",
              state->name, state->backend);
    return NULL;
}
