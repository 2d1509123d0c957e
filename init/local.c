#include "init/command.h"
#include "init/confine.h"
#include "init/handover.h"
#include "init/init_config.h"
#include "init/nss_copy.h"
#include "init/probe.h"
#include "init/processes.h"
#include "init/report.h"
#include "init/requests.h"
#include "init/roles.h"
#include "init/vanishing.h"
#include "system/loopback.h"
#include "system/packet.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Sets a strings file's variables, and returns its words. Both stay for the life of the process. */
static char **adopt_strings(int fd)
{
    static char **words;
    struct stat status;

    if (fstat(fd, &status) != 0)
        exit(EXIT_POSTERN_FAILED);
    size_t size = (size_t)status.st_size;
    char *at = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    const char *end = at + size;

    words = calloc(size, sizeof *words);
    if (at == MAP_FAILED || !words)
        exit(EXIT_POSTERN_FAILED);
    close(fd);
    for (; *at; at += strlen(at) + 1)
        putenv(at);
    at++;
    for (size_t i = 0; at < end; at += strlen(at) + 1)
        words[i++] = at;
    return words;
}

/* The terminal is the sandbox's own, so nothing that is done to it reaches the caller's. */
static bool open_terminal(int client, const struct winsize *size, struct command *command)
{
    int master;
    int slave;

    if (openpty(&master, &slave, NULL, NULL, size) != 0 || !packet_send(client, "t", 1, &master, 1))
        return false;
    fcntl(master, F_SETFD, FD_CLOEXEC); /* kept open, or a killed client would hang it up before the grace */
    fcntl(slave, F_SETFD, FD_CLOEXEC);
    command->streams[0] = command->streams[1] = command->streams[2] = slave;
    command->takes_terminal = true;
    return true;
}

static _Noreturn void watch_command(int client, int signals)
{
    struct command_request request;
    int fds[4];

    if (packet_receive(client, &request, sizeof request, fds, COUNT_OF(fds)) != sizeof request)
        _exit(EXIT_POSTERN_FAILED);
    struct command command = {adopt_strings(fds[0]), {fds[1], fds[2], fds[3]}, request.number};
    if (request.wants_terminal && !open_terminal(client, &request.size, &command))
        _exit(EXIT_POSTERN_FAILED);

    struct command_result result = command_run(&command, signals, client);
    send(client, &result, sizeof result, MSG_NOSIGNAL);
    _exit(EXIT_SUCCESS);
}

/* Returns false once the supervisor is gone. */
static bool serve_request(int signals)
{
    char line[INIT_LINE_MAX] = "";
    int fd;

    if (packet_receive(STDIN_FILENO, line, sizeof line - 1, &fd, 1) <= 0)
        return false;
    char kind = line[0];
    if (strchr(line, '\n')) {
        requests_answer(line, STDIN_FILENO);
        return true;
    }
    if (kind == INIT_REQUEST_SETUP) {
        char **words = adopt_strings(fd);

        init_config_read_limits();
        command_start_in_background(words);
        return true;
    }
    if (fork() == 0) {
        dup2(STDERR_FILENO, STDIN_FILENO);
        close(INIT_SOCKETS_FD);
        watch_command(fd, signals);
    }
    close(fd);
    return true;
}

static void serve(int signals)
{
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN}, {signals, POLLIN}, {INIT_SOCKETS_FD, POLLOUT}};

    handover_limit_stock(INIT_SOCKETS_FD);
    do {
        poll(sources, COUNT_OF(sources), requests_advance(STDIN_FILENO, -1));
        if (sources[1].revents)
            command_reap(signals);
        if (sources[2].revents && !handover_stock_socket(INIT_SOCKETS_FD))
            sources[2].fd = -1;
    } while (!sources[0].revents || serve_request(signals));
}

/*
 * The sidecar accepts on this from outside, so a connection takes no extra hop. With it goes the mount
 * namespace, where the supervisor hides a file again.
 */
static void hand_out_listener(void)
{
    int fds[] = {loopback_listen(SOCK_STREAM, SIDECAR_PORT), open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)};

    if (fds[0] < 0 || !packet_send(STDIN_FILENO, "l", 1, fds, COUNT_OF(fds)))
        report_fatal("sidecar", "make its socket");
    close(fds[0]);
    close(fds[1]);
}

int local_main(char **arguments)
{
    closefrom(INIT_SOCKETS_FD + 1); /* a mount's descriptor would lead back to the host's files */
    fcntl(INIT_SOCKETS_FD, F_SETFD, FD_CLOEXEC);
    int signals = command_catch_signals();

    hand_out_listener();
    confine_self();
    nss_copy_to_home();
    bool is_transparent = report_pause() == INIT_RESUME_TRANSPARENT;
    probe_loopback_only(arguments[0], (uint16_t)strtoul(arguments[1], NULL, 10));
    if (is_transparent && arguments[2])
        probe_transparent((struct in_addr){inet_addr(arguments[2])});
    report_end();

    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (dup2(nothing, STDOUT_FILENO) < 0 || dup2(nothing, STDERR_FILENO) < 0)
        return EXIT_POSTERN_FAILED;
    clearenv();
    vanishing_note_present();
    serve(signals);
    requests_terminate_all();
    return EXIT_SUCCESS;
}
