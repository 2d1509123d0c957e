#include "launcher/adoption.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/notice.h"
#include "launcher/lookup.h"
#include "launcher/removal.h"
#include "sandbox/control/control_client.h"
#include "sandbox/files/workspace.h"
#include "sandbox/spec_digest.h"
#include "system/locks.h"

#define POLL_US 50000
#define SETTLE_TIMEOUT_MS 30000
#define NAME_WAIT_SECONDS 660 /* another launcher's start has a deadline of 600 s */

/* Waits for a start whose launcher has gone to finish, or to roll back. */
static bool load_settled(const char *name, struct sandbox_state **state, struct error *error)
{
    uint64_t deadline = clock_ms(CLOCK_MONOTONIC) + SETTLE_TIMEOUT_MS;

    for (struct arena_mark mark = arena_mark(); lookup_sandbox(name, state, error); arena_release(mark)) {
        if (!*state || (*state)->status != SANDBOX_STARTING || clock_ms(CLOCK_MONOTONIC) >= deadline)
            return true;
        usleep(POLL_US);
    }
    return false;
}

static bool can_adopt(const struct sandbox_state *present, const struct sandbox_state *wanted,
                      struct adoption_rules rules, struct error *error)
{
    if (!control_client_check_version(present, error))
        return false;
    if (present->status == SANDBOX_NOT_ANSWERING || present->status == SANDBOX_STARTING)
        error_add(error, "%s exists, but its supervisor does not answer", present->name);
    else if (strcmp(present->digest, wanted->digest) != 0)
        spec_digest_report_differences(present->name, present->parts, wanted->parts, error);
    else if (present->status != SANDBOX_RUNNING && !rules.adopts_impaired)
        error_add(error, "%s exists, but is %s", present->name, state_status_word(present->status));
    else
        return true;
    return error_add(error, "`postern up --replace` takes it down and starts a new one");
}

static bool remove_earlier(const struct sandbox_state *earlier, const struct sandbox_state *wanted,
                           struct error *error)
{
    if (!removal_remove(earlier, error))
        return false;
    notice("the earlier %s is down", earlier->name);
    if (strcmp(earlier->workspace, wanted->workspace) != 0)
        workspace_keep(earlier->workspace);
    return true;
}

static enum adoption_result adopt_or_start(struct launch *launch, struct adoption_rules rules,
                                           struct error *error)
{
    const struct sandbox_state *wanted = &launch->sandbox.state;
    struct sandbox_state *present;

    if (!load_settled(wanted->name, &present, error))
        return ADOPTION_FAILED;
    if (present && !state_is_over(present) && rules.only_starts) {
        error_add(error, "a sandbox named %s runs already: choose another name, or use `postern exec`",
                  present->name);
        return ADOPTION_FAILED;
    }
    if (present && !state_is_over(present)) {
        if (can_adopt(present, wanted, rules, error)) {
            if (launch->sandbox.spec->policy.secrets.count > 0)
                notice("%s keeps the values that its secrets have now. `postern reload` gives it new ones",
                       present->name);
            launch->state = present;
            return ADOPTION_ADOPTED;
        }
        if (!rules.may_replace)
            return ADOPTION_FAILED;
        error_clear(error);
    }

    if (rules.only_adopts) {
        error_add(error, "%s is not running. Only the operator can start it", wanted->name);
        return ADOPTION_FAILED;
    }
    if (present && !remove_earlier(present, wanted, error))
        return ADOPTION_FAILED;
    return launcher_start(launch, error) ? ADOPTION_STARTED : ADOPTION_FAILED;
}

enum adoption_result adoption_adopt_or_start(struct launch *launch, struct adoption_rules rules,
                                             struct error *error)
{
    int lock = locks_take_name(launch->sandbox.state.name, NAME_WAIT_SECONDS, error);

    if (lock < 0)
        return ADOPTION_FAILED;
    enum adoption_result result = adopt_or_start(launch, rules, error);
    close(lock);
    return result;
}

bool adoption_start_if_free(struct launch *launch, struct error *error)
{
    return adoption_adopt_or_start(launch, (struct adoption_rules){.only_starts = true}, error) ==
           ADOPTION_STARTED;
}
