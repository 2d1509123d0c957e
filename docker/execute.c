#include "docker/execute.h"

#include "common/message.h"
#include "docker/layout.h"
#include "sandbox/control.h"
#include "sandbox/init/protocol.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* A command in a container. The engine passes no signal on to it, and lets it outlive `docker exec`. */
struct contained {
    const char *workload;
    struct random_id token;
};

static void send_signal(const struct contained *inside, unsigned number)
{
    engine_run(ENGINE_COMMAND("exec", inside->workload, INIT_PATH, "signal", inside->token.text,
                              keep_format("%u", number)));
}

/* A process that kills the command unless a byte arrives before the socket that is returned closes. */
static int start_reaper(const struct contained *inside)
{
    int ours;
    int theirs;

    child_socket_pair(SOCK_STREAM, &ours, &theirs);
    if (fork() != 0) {
        close(theirs);
        return ours;
    }
    setsid();
    dup2(theirs, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    if (read(STDIN_FILENO, &(char){0}, 1) != 1)
        send_signal(inside, SIGKILL);
    _exit(EXIT_SUCCESS);
}

static struct child start_exec(const struct contained *inside, const struct execution *execution)
{
    const int fds[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};

    /* The keys that detach cannot be turned off, and the usual Ctrl-P is a shell's "previous line". */
    struct words argv =
        ENGINE_COMMAND("exec", "--interactive", "--detach-keys=ctrl-^,ctrl-],ctrl-^,ctrl-],ctrl-^");
    if (execution->has_terminal)
        WORDS_ADD(&argv, "--tty");
    engine_name_variables(&argv, execution->variables);
    WORDS_ADD(&argv, inside->workload, INIT_PATH, "command", inside->token.text);
    words_add_all(&argv, execution->command.items);
    return child_start(&(struct child_plan){argv, engine_environment(execution->variables), fds,
                                            COUNT_OF(fds), .shares_terminal = execution->has_terminal,
                                            .dies_with_us = true});
}

int execute_in_docker(const json_t *record, const struct execution *execution)
{
    struct contained inside = {
        layout_name(json_text(record, "name"), json_text(record, "instance"), "workload"), random_id()};
    struct signalfd_siginfo info;

    if (!engine_find(record))
        return EXIT_POSTERN_FAILED;
    int reaper = start_reaper(&inside);
    struct child child = start_exec(&inside, execution);

    while (!child_has_ended(&child) && read(execution->signals, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo != SIGCHLD && info.ssi_signo != SIGWINCH)
            send_signal(&inside, info.ssi_signo);
    }
    int status = child_finish(&child).status;
    if (status != EXIT_SIGNAL_BASE + SIGPIPE) /* that may have been `docker`, and not the command */
        send(reaper, "d", 1, MSG_NOSIGNAL);
    close(reaper);

    if (status != EXIT_SIGNAL_BASE + SIGKILL || control_ask(record, CONTROL_SYNC, -1) != CONTROL_NO_ANSWER)
        return status;
    message("the sandbox ended before the command did");
    return EXIT_POSTERN_FAILED;
}
