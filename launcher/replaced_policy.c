#include "launcher/replaced_policy.h"

#include "base/json.h"
#include "base/notice.h"
#include "sandbox/control/control_client.h"
#include "sandbox/files/policy_exposure.h"
#include "system/path.h"

#include <errno.h>
#include <termios.h>
#include <unistd.h>

#define LINES_SHOWN_MAX 40
#define LINE_SHOWN_MAX 300
#define LOOK_AHEAD 200

/* How many lines of `text` come before one like this; or LOOK_AHEAD. */
static size_t distance_to(struct slice line, struct slice text)
{
    size_t count = 0;

    while (text.length > 0 && count < LOOK_AHEAD && !slice_same(slice_cut(&text, '\n'), line))
        count = text.length > 0 ? count + 1 : LOOK_AHEAD;
    return count;
}

static struct slice first_line(struct slice text)
{
    return slice_cut(&text, '\n');
}

/* A line that has moved shows too, as its place is part of its meaning. Returns whether all was shown. */
static bool show_changes(struct slice old, struct slice fresh)
{
    size_t shown = 0;
    bool is_whole = true;

    for (size_t number = 1; old.length > 0 || fresh.length > 0;) {
        if (old.length > 0 && fresh.length > 0 && slice_same(first_line(old), first_line(fresh))) {
            slice_cut(&old, '\n');
            slice_cut(&fresh, '\n');
            number++;
            continue;
        }
        if (shown++ == LINES_SHOWN_MAX)
            return false;

        bool is_added = old.length == 0 || (fresh.length > 0 && distance_to(first_line(old), fresh) <
                                                                    distance_to(first_line(fresh), old));
        struct slice line = slice_cut(is_added ? &fresh : &old, '\n');
        notice("  line %zu %c %.*s", number, is_added ? '+' : '-',
               SLICE_ARGS(slice_first(line, LINE_SHOWN_MAX)));
        is_whole &= line.length <= LINE_SHOWN_MAX && !slice_has(line, '\0');
        number += is_added;
    }
    return is_whole;
}

static bool is_confirmed(void)
{
    char answer[16];

    if (tcgetpgrp(STDIN_FILENO) != getpgrp() || !isatty(STDERR_FILENO))
        return false;
    tcflush(STDIN_FILENO, TCIFLUSH);
    notice("are all of these changes yours? Type y and Enter to use the file");

    ssize_t count = read(STDIN_FILENO, answer, sizeof answer);
    return count > 0 && slice_equals_nocase(slice_trim((struct slice){answer, (size_t)count}), "y");
}

static bool is_guarded_by(const struct sandbox_state *state, const char *real)
{
    const struct mounts *mounts = &state->mount_table.mounts;

    for (size_t i = 0; i < mounts->count; i++) {
        if (mounts->items[i].is_policy_file && strcmp(mounts->items[i].source, real) == 0)
            return true;
    }
    return false;
}

/* A supervisor looks at its guards only now and then, but always before it answers. */
static void have_guards_checked(const char *real)
{
    struct string_list names = real ? state_names() : (struct string_list){0};

    for (size_t i = 0; i < names.count; i++) {
        struct error ignored = {0};
        struct sandbox_state *state;

        if (state_load(names.items[i], &state, &ignored) && state && is_guarded_by(state, real))
            json_decref(control_client_ask(state, CONTROL_STATE, CONTROL_ANSWER_TIMEOUT_MS));
        error_clear(&ignored);
    }
}

static bool review(const char *path, struct slice bytes, bool is_accepted, struct error *error)
{
    have_guards_checked(path_real(path));
    struct policy_exposure exposure = policy_exposure_find(path);

    if (!exposure.path)
        return true;
    if (!slice_same(bytes, exposure.trusted)) {
        notice("%s has changed since a sandbox could write it:", path);
        if (!show_changes(exposure.trusted, bytes))
            notice("  and there is more: read the whole file");
        if (!is_accepted && !is_confirmed())
            return error_add(error,
                             "%s is not used. If the changes are yours: postern check --accept --config %s",
                             path, path);
    }
    return policy_exposure_accept(&exposure, bytes) ||
           error_add(error, "cannot note in the state folder that %s is trusted: %s", path, strerror(errno));
}

bool replaced_policy_check(const char *path, struct slice bytes, struct error *error)
{
    return review(path, bytes, false, error);
}

bool replaced_policy_accept(const char *path, struct slice bytes, struct error *error)
{
    return review(path, bytes, true, error);
}
