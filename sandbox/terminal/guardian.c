#include "sandbox/terminal/guardian.h"

#include "system/child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void guardian_write(struct slice bytes)
{
    while (bytes.length > 0) {
        ssize_t count = write(STDOUT_FILENO, bytes.data, bytes.length);

        if (count < 0 && (errno != EAGAIN || poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, -1) < 0))
            return;
        bytes = slice_after(bytes, count > 0 ? (size_t)count : 0);
    }
}

/* A shell that has the terminal back may have set modes of its own already. */
void guardian_restore(struct guarded_terminal *terminal)
{
    char bytes[2 * KIB];
    struct writer output = WRITER_OVER(bytes);
    struct termios present;

    if (terminal->is_restored)
        return;
    screen_write_leaving(&terminal->screen, &output);
    writer_text(&output, terminal->has_title ? "\033]2;\a\033[23;2t" : "");
    guardian_write(writer_result(&output));
    if (tcgetattr(STDOUT_FILENO, &present) == 0 && present.c_oflag == terminal->raw_modes.c_oflag)
        tcsetattr(STDOUT_FILENO, TCSADRAIN, &terminal->usual_modes);
    terminal->has_title = false;
    terminal->is_restored = true;
}

/* In a group of its own, so that it outlives a `kill -9 %1`. With SIGTTOU blocked it can still use the
 * terminal. */
static _Noreturn void guard(struct guarded_terminal *terminal, int parent)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setpgid(0, 0);
    dup2(parent, STDIN_FILENO);
    closefrom(STDERR_FILENO);
    recv(STDIN_FILENO, &(char){0}, 1, 0);
    guardian_restore(terminal);
    _exit(EXIT_SUCCESS);
}

struct guardian guardian_start(void)
{
    struct guardian guardian = {
        mmap(NULL, sizeof *guardian.terminal, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)};
    int theirs;

    INVARIANT(guardian.terminal != MAP_FAILED);
    guardian.terminal->is_restored = true;
    child_socket_pair(SOCK_STREAM, &guardian.socket, &theirs);
    guardian.pid = fork();
    if (guardian.pid == 0)
        guard(guardian.terminal, theirs);
    close(theirs);
    return guardian;
}

void guardian_stop(struct guardian *guardian)
{
    shutdown(guardian->socket, SHUT_WR);
    close(guardian->socket);
    if (guardian->pid > 0)
        waitpid(guardian->pid, NULL, 0);
    munmap(guardian->terminal, sizeof *guardian->terminal);
}
