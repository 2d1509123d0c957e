#include "init/requests.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "init/init_config.h"
#include "init/processes.h"
#include "init/protocol.h"
#include "init/vanishing.h"
#include "system/memory_kills.h"

#define GRACES_MAX 64
#define GRACE_POLL_MS 20

/* A process can have a timer wake it. So all are stopped again and again, and soon those that wake are
 * killed. */
#define REFREEZE_MS 100
#define REFREEZES_OF_GRACE 5

static unsigned long refreezes; /* 0 while it is not frozen */

/* A command that has had SIGTERM. */
static struct grace {
    uint64_t number;
    uint64_t ends_at;
    long signalled;
} graces[GRACES_MAX];
static size_t grace_count;

unsigned long requests_memory_kills(void)
{
    return memory_kills("/sys/fs/cgroup") + memory_kills("/sys/fs/cgroup/memory");
}

static void answer(uint64_t number, long killed, int to)
{
    if (killed >= 0)
        dprintf(to, "%" PRIu64 " %ld %lu\n", number, killed, requests_memory_kills());
    if (killed > 0)
        init_config_hand_back_files();
}

static bool has_grace(uint64_t number)
{
    for (size_t i = 0; i < grace_count; i++) {
        if (graces[i].number == number)
            return true;
    }
    return false;
}

static bool begin_grace(uint64_t number)
{
    long signalled = grace_count < GRACES_MAX && !has_grace(number) ? processes_terminate_marked(number) : 0;

    if (signalled > 0)
        graces[grace_count++] = (struct grace){number, clock_ms(CLOCK_MONOTONIC) + INIT_GRACE_MS, signalled};
    return signalled > 0;
}

void requests_answer(const char *line, int to)
{
    bool is_frozen = refreezes > 0;
    uint64_t number = strtoull(line + 1, NULL, 10);
    char kind = line[0];
    bool is_timeout = kind == INIT_REQUEST_TIMEOUT || kind == INIT_REQUEST_GRACEFUL_TIMEOUT;
    bool is_graceful =
        !is_frozen && (kind == INIT_REQUEST_TERMINATE || kind == INIT_REQUEST_GRACEFUL_TIMEOUT);

    if (kind == INIT_REQUEST_FREEZE || kind == INIT_REQUEST_THAW) {
        refreezes = kind == INIT_REQUEST_FREEZE ? 1 : 0;
        kill(-1, refreezes ? SIGSTOP : SIGCONT);
        return;
    }
    if (number > 0 && kind == INIT_REQUEST_QUERY)
        vanishing_report(number, to);
    if (number == 0 || kind == INIT_REQUEST_QUERY || (is_timeout && processes_has_finished(number)))
        answer(number, 0, to);
    else if (!is_graceful || !begin_grace(number))
        answer(number, processes_end_marked(number, is_frozen), to);
}

static void refreeze(void)
{
    poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, REFREEZE_MS);
    if (refreezes++ > REFREEZES_OF_GRACE)
        processes_end_woken();
    kill(-1, SIGSTOP);
}

int requests_advance(int to, int otherwise)
{
    bool is_frozen = refreezes > 0;

    if (is_frozen)
        refreeze();
    for (size_t i = grace_count; i-- > 0;) {
        struct grace grace = graces[i];

        if (!is_frozen && clock_ms(CLOCK_MONOTONIC) < grace.ends_at && processes_has_marked(grace.number))
            continue;
        graces[i] = graces[--grace_count];
        answer(grace.number, processes_end_marked(grace.number, is_frozen) < 0 ? -1 : grace.signalled, to);
    }
    return is_frozen ? 0 : grace_count > 0 ? GRACE_POLL_MS : otherwise;
}

void requests_terminate_all(void)
{
    uint64_t ends_at = clock_ms(CLOCK_MONOTONIC) + INIT_GRACE_MS;

    if (refreezes > 0 || (processes_terminate_others(has_grace) == 0 && grace_count == 0))
        return;
    while (clock_ms(CLOCK_MONOTONIC) < ends_at && processes_are_any_alive()) {
        poll(NULL, 0, GRACE_POLL_MS);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
}
