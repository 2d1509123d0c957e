#include "docker/execute.h"

#include "docker/layout.h"
#include "sandbox/init/protocol.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

int execute_in_docker(const json_t *record, const struct execution *execution)
{
    const char *workload = layout_name(json_text(record, "name"), json_text(record, "instance"), "workload");
    struct random_id token = random_id();
    const int fds[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    struct signalfd_siginfo info;

    if (!engine_find(record))
        return EXIT_POSTERN_FAILED;

    /* The keys that detach cannot be turned off, and the usual Ctrl-P is a shell's "previous line". */
    struct words argv =
        ENGINE_COMMAND("exec", "--interactive", "--detach-keys=ctrl-^,ctrl-],ctrl-^,ctrl-],ctrl-^");
    if (execution->has_terminal)
        WORDS_ADD(&argv, "--tty");
    engine_name_variables(&argv, execution->variables);
    WORDS_ADD(&argv, workload, INIT_PATH, "command", token.text);
    words_add_all(&argv, execution->command.items);

    struct child child =
        child_start(&(struct child_plan){argv, engine_environment(execution->variables), fds, COUNT_OF(fds),
                                         .shares_terminal = execution->has_terminal, .dies_with_us = true});
    while (!child_has_ended(&child) && read(execution->signals, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo != SIGCHLD && info.ssi_signo != SIGWINCH)
            engine_run(ENGINE_COMMAND("exec", workload, INIT_PATH, "signal", token.text,
                                      keep_format("%u", info.ssi_signo)));
    }
    return child_finish(&child).status;
}
