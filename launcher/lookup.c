#include "launcher/lookup.h"

#include <unistd.h>

#include "base/clock.h"
#include "launcher/removal.h"
#include "sandbox/control/control_client.h"

#define ANSWER_TIMEOUT_MS 5000
#define RETRY_US 20000

/* A supervisor answers only from the end of its start until it begins to stop. */
static bool can_be_asked(const struct sandbox_state *state)
{
    return state->control_version == CONTROL_VERSION && state->status != SANDBOX_STARTING &&
           !state_is_over(state);
}

/* It may be making its socket again, or be about to say that it stops. So a refused connection is tried
 * again. */
bool lookup_sandbox(const char *name, struct sandbox_state **state, struct error *error)
{
    uint64_t deadline = clock_ms(CLOCK_MONOTONIC) + ANSWER_TIMEOUT_MS;

    bool is_loaded;

    while ((is_loaded = state_load(name, state, error)) && *state && can_be_asked(*state)) {
        uint64_t now = clock_ms(CLOCK_MONOTONIC);
        if (now >= deadline) {
            (*state)->status = SANDBOX_NOT_ANSWERING;
            return true;
        }
        json_t *answer = control_client_ask(*state, CONTROL_STATE, (int)(deadline - now));
        if (answer) {
            *state =
                state_from_json(json_object_get(answer, "state"), name, "the supervisor's answer", error);
            json_decref(answer);
            return *state != NULL;
        }
        usleep(RETRY_US);
    }
    if (*state && state_status(*state) == SANDBOX_DEAD) {
        (*state)->status = SANDBOX_DEAD;
        removal_log_if_killed(name);
    }
    return is_loaded;
}

struct sandbox_state *lookup_existing(const char *name, struct error *error)
{
    struct sandbox_state *state;

    if (lookup_sandbox(name, &state, error) && !state)
        error_add(error, "there is no sandbox named %s: `postern ls` lists them", name);
    return state;
}
