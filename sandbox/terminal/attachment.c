#include "sandbox/terminal/attachment.h"

#include "base/clock.h"
#include "sandbox/terminal/console.h"
#include "sandbox/terminal/keys.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define SUSPEND_KEY_MS 5000
#define RESIZE_PAUSE_MS 150

struct attachment {
    struct execution *execution;
    struct streams *streams;
    struct attachment_peer peer;
    struct console console;
    char menu_key[32]; /* as the terminal sent it; empty unless the menu is wanted */
    uint64_t suspend_key_at;
    bool is_resize_due;
};

static void send_signal(const struct attachment *attachment, int number)
{
    attachment->peer.send_signal(attachment->peer.context, number);
}

static void pass_on_size(const struct attachment *attachment, unsigned short missing_columns)
{
    struct winsize size;

    if (!attachment->execution->has_terminal || ioctl(STDIN_FILENO, TIOCGWINSZ, &size) != 0)
        return;
    size.ws_col = size.ws_col > missing_columns ? size.ws_col - missing_columns : size.ws_col;
    ioctl(attachment->streams->terminal, TIOCSWINSZ, &size);
    send_signal(attachment, SIGWINCH);
}

/* Programs draw everything anew only when the size has really changed. */
static void resume_screen(const struct attachment *attachment, bool is_whole)
{
    if (!is_whole) {
        pass_on_size(attachment, 1);
        poll(NULL, 0, RESIZE_PAUSE_MS);
    }
    pass_on_size(attachment, 0);
}

static void take_notice(void *context, enum control_type type, const char *text)
{
    struct console *console = &((struct attachment *)context)->console;

    if (type != CONTROL_NOTICE)
        console_alert(console, type == CONTROL_WAITING || type == CONTROL_FROZEN ? text : "");
    if (type == CONTROL_WAITING)
        console_aside(console, arena_format("%s: press " CONSOLE_KEY_NAME, text));
    else if (text[0])
        console_notice(console, text);
}

/* As the shell's job, the command stops with this process. */
static void suspend_without_terminal(const struct attachment *attachment)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    send_signal(attachment, SIGSTOP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    send_signal(attachment, SIGCONT);
}

/* Returns whether it was one for the command. A frozen command takes none, so its sender wants to stop
 * waiting. */
static bool take_signal(struct attachment *attachment)
{
    struct execution *execution = attachment->execution;
    struct operation *operation = &execution->operation;
    struct signalfd_siginfo info;
    int number = read(execution->signals, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : SIGCHLD;

    attachment->is_resize_due |= number == SIGWINCH;
    if (number == SIGIO) {
        operation_take_notices(operation, execution->has_terminal ? take_notice : NULL, attachment);
        execution->is_abandoned |=
            operation->has_timed_out || (operation->is_frozen && execution->is_for_a_model);
    }
    if (number == SIGCHLD || number == SIGWINCH || number == SIGIO)
        return false;
    if (number == SIGTSTP)
        suspend_without_terminal(attachment);
    else if (operation->is_frozen)
        execution->is_abandoned = true;
    else
        send_signal(attachment, number);
    return true;
}

static bool take_key(struct attachment *attachment, struct slice bytes)
{
    struct execution *execution = attachment->execution;

    if (keys_is_control(bytes, 'z'))
        attachment->suspend_key_at = clock_ms(CLOCK_MONOTONIC);
    execution->is_abandoned |= execution->operation.is_frozen && keys_is_control(bytes, 'c');
    if (!keys_is_control(bytes, CONSOLE_KEY) || bytes.length >= sizeof attachment->menu_key)
        return true;
    memcpy(attachment->menu_key, bytes.data, bytes.length);
    attachment->menu_key[bytes.length] = '\0';
    return false;
}

static bool filter(void *context, int number, struct slice bytes)
{
    struct attachment *attachment = context;
    struct execution *execution = attachment->execution;

    if (number == STDIN_FILENO)
        return !execution->has_terminal || take_key(attachment, bytes);
    if (number == STDERR_FILENO || attachment->streams->has_one_output)
        stopped_writes_read(&execution->stopped_writes, bytes);
    if (execution->has_terminal)
        console_follow(&attachment->console, bytes);
    return true;
}

/* Meanwhile no byte passes in either direction, so the command can neither see the menu nor draw over it. */
static void show_menu(struct attachment *attachment)
{
    struct execution *execution = attachment->execution;
    int status = 0;

    streams_flush_output(attachment->streams);
    console_borrow(&attachment->console);
    pid_t menu = fork();
    if (menu == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit((int)execution->menu(execution->state));
    }
    while (menu > 0 && waitpid(menu, &status, WNOHANG) == 0) {
        if (take_signal(attachment))
            kill(menu, SIGKILL);
    }
    resume_screen(attachment, console_give_back(&attachment->console));
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXECUTION_MENU_PASSES_KEY)
        dprintf(attachment->streams->terminal, "%s", attachment->menu_key);
    attachment->menu_key[0] = '\0';
}

/* Without the key, a sandbox could hand the operator's next keys to the shell, or imitate that shell. */
static void follow_stop(struct attachment *attachment)
{
    bool is_wanted =
        attachment->suspend_key_at && clock_ms(CLOCK_MONOTONIC) - attachment->suspend_key_at < SUSPEND_KEY_MS;

    attachment->console.screen->has_stopped = false;
    attachment->suspend_key_at = 0;
    if (is_wanted && !console_suspend(&attachment->console)) {
        attachment->execution->is_abandoned = true;
        return;
    }
    if (is_wanted)
        resume_screen(attachment, console_resume(&attachment->console));
    if (!attachment->execution->operation.is_frozen)
        send_signal(attachment, SIGCONT);
}

static void serve_terminal(struct attachment *attachment)
{
    if (attachment->menu_key[0])
        show_menu(attachment);
    if (attachment->is_resize_due)
        pass_on_size(attachment, 0);
    attachment->is_resize_due = false;
    if (!streams_is_output_idle(attachment->streams))
        return;
    if (attachment->console.screen->has_stopped)
        follow_stop(attachment);
    console_flush(&attachment->console);
}

bool attachment_run(struct execution *execution, struct streams *streams, struct attachment_peer peer,
                    struct error *error)
{
    struct attachment attachment = {execution, streams, peer};
    struct pollfd sources[2 + STREAM_COUNT] = {{peer.fd, POLLIN}, {execution->signals, POLLIN}};

    streams->filter = filter;
    streams->context = &attachment;
    if (execution->has_terminal)
        console_open(&attachment.console);
    while (!peer.has_ended(peer.context) && !execution->is_abandoned) {
        streams_prepare_poll(streams, &sources[2]);
        poll(sources, COUNT_OF(sources), -1);
        streams_advance(streams, &sources[2]);
        if (sources[1].revents)
            take_signal(&attachment);
        if (execution->has_terminal)
            serve_terminal(&attachment);
    }
    int lost = streams_close(streams);
    streams->context = NULL;
    if (execution->has_terminal)
        console_close(&attachment.console);
    return lost == 0 || execution->is_abandoned ||
           error_add(error, "cannot write the command's output: %s", strerror(lost));
}
