/* A command's output, as the follower of the screen sees it. */
#include "sandbox/terminal/screen.h"
#include "fuzz/target.h"

static struct slice leaving(const struct screen *screen, struct writer output)
{
    screen_write_leaving(screen, &output);
    HOLDS(!output.failed);
    return writer_result(&output);
}

void target_run(struct slice input)
{
    static char records[2][4 * KIB];
    char bytes[2][2 * KIB];
    struct screen whole = {.record = WRITER_OVER(records[0])};
    struct screen in_pieces = {.record = WRITER_OVER(records[1])};
    uint32_t seed = slice_hash(input);

    screen_feed(&whole, input);
    for (struct slice rest = input; rest.length > 0;)
        screen_feed(&in_pieces, target_take_piece(&rest, &seed));
    struct slice undoing = leaving(&whole, WRITER_OVER(bytes[0]));
    HOLDS(slice_same(undoing, leaving(&in_pieces, WRITER_OVER(bytes[1]))));

    /* A replay asks the terminal nothing, and so has no string and no bell. */
    struct slice record = writer_result(&whole.record);
    HOLDS(!slice_has(record, '\a') && !slice_contains(record, "\033]") && !slice_contains(record, "\033P") &&
          !slice_contains(record, "\033[6n") && !slice_contains(record, "\033[c"));

    struct screen after = whole;
    after.state = SCREEN_TEXT; /* a terminal drops the unfinished sequence */
    screen_feed(&after, undoing);
    HOLDS(!screen_has_drawing_mode(&after) && after.changed_modes == 0 && after.state == SCREEN_TEXT);
}
