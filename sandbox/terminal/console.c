#include "sandbox/terminal/console.h"

#include "base/clock.h"
#include "base/notice.h"
#include "sandbox/environment.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define STILL_DRAWING_MS 10000
#define BACKGROUND_PAUSE_MS 20
#define HELD_MAX 32
#define CLEAR "\033[m\033[H\033[2J"

bool console_is_available(void)
{
    return tcgetpgrp(STDIN_FILENO) == getpgrp() && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
}

static struct winsize present_size(void)
{
    struct winsize size = {0};

    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    return size;
}

static void make_raw(struct guarded_terminal *terminal)
{
    tcgetattr(STDIN_FILENO, &terminal->usual_modes);
    terminal->raw_modes = terminal->usual_modes;
    cfmakeraw(&terminal->raw_modes);
    terminal->is_restored = false;
    tcsetattr(STDIN_FILENO, TCSADRAIN, &terminal->raw_modes);
}

void console_open(struct console *console)
{
    *console = (struct console){guardian_start()};
    console->screen = &console->guardian.terminal->screen;
    console->screen->record = (struct writer){arena_alloc(SCREEN_RECORD_MAX), SCREEN_RECORD_MAX};
    make_raw(console->guardian.terminal);
}

static void give_held_notices(struct console *console)
{
    if (console->held.count > 0 && console->screen->is_in_a_line)
        guardian_write(slice_of("\r\n"));
    console->screen->is_in_a_line &= console->held.count == 0;
    for (size_t i = 0; i < console->held.count; i++)
        notice("%s", console->held.items[i]);
    console->held = (struct string_list){0};
}

void console_close(struct console *console)
{
    guardian_restore(console->guardian.terminal);
    if (tcgetpgrp(STDIN_FILENO) == getpgrp())
        tcflush(STDIN_FILENO, TCIFLUSH); /* the terminal's replies to the sandbox are not for the shell */
    give_held_notices(console);
    guardian_stop(&console->guardian);
}

void console_follow(struct console *console, struct slice output)
{
    struct screen *screen = console->screen;
    size_t recorded = screen->record.length;

    screen_feed(screen, output);
    if (recorded == 0 || screen->record.length < recorded)
        console->recorded_size = present_size();
    if (screen->has_moved_cursor || screen->has_left_a_prompt)
        console->cursor_moved_at = screen->has_left_a_prompt ? 0 : clock_ms(CLOCK_MONOTONIC);
    console->is_title_due |= screen->has_set_title && console->alert[0];
    screen->has_moved_cursor = screen->has_left_a_prompt = screen->has_set_title = false;
}

static bool is_drawn(const struct console *console)
{
    return screen_has_drawing_mode(console->screen) ||
           (console->cursor_moved_at &&
            clock_ms(CLOCK_MONOTONIC) - console->cursor_moved_at < STILL_DRAWING_MS);
}

void console_notice(struct console *console, const char *text)
{
    if (console->held.count < HELD_MAX && !string_list_has(console->held, text))
        STRING_LIST_ADD(&console->held, arena_string(text));
}

void console_aside(struct console *console, const char *text)
{
    if (!is_drawn(console))
        console_notice(console, text);
}

/* No character of it can end the sequence that carries it, or begin another field. */
void console_alert(struct console *console, const char *text)
{
    struct writer alert = {console->alert, sizeof console->alert - 1};

    writer_printable(&alert, slice_first(slice_of(text), sizeof console->alert / 5));
    console->alert[alert.length] = '\0';
    for (char *semicolon; (semicolon = strchr(console->alert, ';'));)
        *semicolon = ',';
    console->is_alert_new = text[0] != '\0';
    console->is_title_due = true;
}

/* A terminal that knows both sequences would show two. */
static const char *notification_start(void)
{
    const char *kind = environment_or("TERM", "");

    return strstr(kind, "foot") || strstr(kind, "rxvt") || getenv("VTE_VERSION") ? "\033]777;notify;Postern;"
                                                                                 : "\033]9;Postern: ";
}

/* A terminal without a stack of titles is left with an empty one, and not with an outdated alert. */
static void write_title(struct console *console, struct writer *output)
{
    bool *has_title = &console->guardian.terminal->has_title;

    if (console->alert[0])
        writer_format(output, "%s\033]2;" CONSOLE_KEY_NAME " Postern: %s\a", *has_title ? "" : "\033[22;2t",
                      console->alert);
    else if (*has_title)
        writer_text(output, "\033]2;\a\033[23;2t");
    *has_title = console->alert[0] != '\0';
}

void console_flush(struct console *console)
{
    char bytes[2 * KIB];
    struct writer output = WRITER_OVER(bytes);

    if (!screen_is_between_sequences(console->screen))
        return;
    if (console->is_title_due)
        write_title(console, &output);
    if (console->is_alert_new)
        writer_format(&output, "%s%s\a\a", notification_start(), console->alert);
    guardian_write(writer_result(&output));
    console->is_alert_new = console->is_title_due = false;
    if (!is_drawn(console))
        give_held_notices(console);
}

void console_borrow(struct console *console)
{
    char bytes[2 * KIB];
    struct writer output = WRITER_OVER(bytes);
    struct termios modes = console->guardian.terminal->usual_modes;

    screen_write_undoing(console->screen, &output);
    writer_text(&output, console->screen->alternate_mode ? CLEAR : "\033[?1049h" CLEAR);
    guardian_write(writer_result(&output));
    modes.c_iflag |= ICRNL;
    modes.c_lflag = (modes.c_lflag | ICANON | ECHO | IEXTEN) & ~(tcflag_t)ISIG;
    modes.c_cc[VEOL] = '\033';
    modes.c_cc[VEOL2] = CONSOLE_KEY & 0x1f;
    modes.c_cc[VEOF] = 'c' & 0x1f;
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &modes);
    for (size_t i = 0; i < console->held.count; i++)
        notice("%s", console->held.items[i]);
}

static bool draw_again(struct console *console)
{
    const struct screen *screen = console->screen;
    struct winsize size = present_size();
    bool has_record = !screen->record.failed && size.ws_row == console->recorded_size.ws_row &&
                      size.ws_col == console->recorded_size.ws_col;
    char bytes[2 * KIB];
    struct writer output = WRITER_OVER(bytes);

    if (screen->alternate_mode) {
        guardian_write(slice_of(CLEAR));
        guardian_write(has_record ? writer_result(&screen->record) : slice_of(""));
    }
    screen_write_redoing(screen, &output);
    guardian_write(writer_result(&output));
    return !screen->alternate_mode || has_record;
}

bool console_give_back(struct console *console)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &console->guardian.terminal->raw_modes);
    guardian_write(slice_of(console->screen->alternate_mode ? "" : CLEAR "\033[?1049l"));
    return draw_again(console);
}

static bool is_told_to_end(void)
{
    sigset_t pending;

    sigpending(&pending);
    return sigismember(&pending, SIGTERM) || sigismember(&pending, SIGHUP) || sigismember(&pending, SIGINT);
}

/* After `bg` it stops again, as any program does that needs the terminal. */
bool console_suspend(struct console *console)
{
    guardian_restore(console->guardian.terminal);
    kill(0, SIGTSTP);
    while (tcgetpgrp(STDIN_FILENO) != getpgrp() && !is_told_to_end()) {
        kill(0, SIGTTOU);
        poll(NULL, 0, BACKGROUND_PAUSE_MS);
    }
    return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

bool console_resume(struct console *console)
{
    make_raw(console->guardian.terminal);
    if (console->screen->alternate_mode)
        dprintf(STDOUT_FILENO, "\033[?%uh", console->screen->alternate_mode);
    console->is_title_due = true;
    return draw_again(console);
}
