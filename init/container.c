#include "init/abstract_socket.h"
#include "init/command.h"
#include "init/confine.h"
#include "init/init_config.h"
#include "init/nss_copy.h"
#include "init/probe.h"
#include "init/report.h"
#include "init/requests.h"
#include "init/roles.h"
#include "init/vanishing.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define SIGNAL_TRIES 300
#define SEAL_TRIES 1000
#define MEMORY_CHECK_MS 1000
#define UNREAD_INPUT_MS 1000
#define UNREAD_INPUT_WAIT_MS 5000

static void adopt_variables(void)
{
    const size_t prefix_length = sizeof VARIABLE_PREFIX - 1;
    size_t count = 0;

    while (environ[count])
        count++;
    char **given = calloc(count + 1, sizeof *given);
    if (!given)
        exit(EXIT_POSTERN_FAILED);
    memcpy(given, environ, count * sizeof *given);
    clearenv();
    for (size_t i = 0; i < count; i++) {
        if (strncmp(given[i], VARIABLE_PREFIX, prefix_length) != 0)
            putenv(given[i]);
    }
    unsetenv("ftp_proxy"); /* an engine may fill these in from its own, passwords and all */
    unsetenv("FTP_PROXY");
    for (size_t i = 0; i < count; i++) {
        if (strncmp(given[i], VARIABLE_PREFIX, prefix_length) == 0)
            putenv(given[i] + prefix_length);
    }
    free(given);
}

/* False at the end of the input. A byte at a time, so that poll sees what is left. */
static bool serve_request(void)
{
    char line[INIT_LINE_MAX] = "";

    for (size_t length = 0; length < sizeof line - 1 && !strchr(line, '\n'); length++) {
        if (read(STDIN_FILENO, &line[length], 1) != 1)
            return false;
    }
    requests_answer(line, STDOUT_FILENO);
    return true;
}

static void serve_supervisor(int signals)
{
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN}, {signals, POLLIN}};
    unsigned long reported_kills = 0;

    do {
        poll(sources, COUNT_OF(sources), requests_advance(STDOUT_FILENO, MEMORY_CHECK_MS));
        if (sources[1].revents)
            command_reap(signals);
        unsigned long kills = requests_memory_kills();
        if (kills > reported_kills)
            requests_answer((const char[]){INIT_REQUEST_QUERY, '\0'}, STDOUT_FILENO);
        reported_kills = kills;
    } while (!sources[0].revents || serve_request());
}

int container_idle(char **arguments)
{
    int signals = command_catch_signals();

    confine_self();
    probe_privileges();
    if (init_config.sidecar) {
        probe_seal_from_gvisor((struct in_addr){inet_addr(init_config.sidecar)});
    } else if (strcmp(arguments[0], "open") != 0) {
        if (abstract_socket_connect(arguments[0]) < 0)
            report_failure("namespace", "the workload's container is not in the sealed one");
        else
            report_ok("namespace", "the workload's container is in the sealed one");
    }
    report_pause();
    nss_copy_to_home();
    adopt_variables();
    vanishing_note_present();
    command_start_in_background(arguments + 1);
    report_end();
    serve_supervisor(signals);
    requests_terminate_all();
    kill(-1, SIGKILL);
    init_config_hand_back_files();
    return EXIT_SUCCESS;
}

static int run_on_our_streams(char **words, uint64_t number, int signals, int client)
{
    struct command command = {words, {0, 1, 2}, number, .takes_terminal = isatty(STDIN_FILENO)};

    int status = command_run(&command, signals, client).status;
    init_config_hand_back_files();
    return status;
}

/* The mark goes into an empty pipe, so that the engine passes it on in one piece. */
static void discard_unread_input(int input, int errors, const char *token)
{
    struct pollfd source = {input, POLLIN};
    char bytes[4 * KIB];
    int queued;

    if (poll(&source, 1, 0) > 0 && !(source.revents & POLLIN))
        return;
    for (int waited = 0; waited < UNREAD_INPUT_MS && ioctl(errors, FIONREAD, &queued) == 0 && queued > 0;
         waited++)
        poll(NULL, 0, 1);
    dprintf(errors, INIT_UNREAD_INPUT_MARK "%s", token);
    while (poll(&source, 1, UNREAD_INPUT_WAIT_MS) > 0 && read(input, bytes, sizeof bytes) > 0)
        continue;
}

int container_command(char **arguments)
{
    int signals = command_catch_signals();
    int client = abstract_socket_bind(arguments[0]);
    bool marks = init_config.marks_unread_input && !isatty(STDIN_FILENO);
    int input = marks ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    int errors = marks ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : -1;

    confine_self();
    adopt_variables();
    int status = run_on_our_streams(arguments + 2, strtoull(arguments[1], NULL, 10), signals, client);

    if (marks)
        discard_unread_input(input, errors, arguments[0]);
    return status;
}

static int await_abstract_socket(const char *name, int tries)
{
    int fd;

    while ((fd = abstract_socket_connect(name)) < 0 && --tries > 0)
        poll(NULL, 0, 10);
    return fd;
}

/* A signal can be due before its command has started. */
int container_signal(char **arguments)
{
    int number = (int)strtol(arguments[1], NULL, 10);
    int fd = await_abstract_socket(arguments[0], SIGNAL_TRIES);

    return send(fd, &number, sizeof number, MSG_DONTWAIT) == sizeof number ? 0 : EXIT_POSTERN_FAILED;
}

int container_is_sealed(char **arguments)
{
    (void)arguments;
    return abstract_socket_connect(SEALED_MARK) >= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int container_enter(char **arguments)
{
    init_config = (struct init_config){0}; /* with no launcher, they could only be the image's */
    report_only_failures();
    int mark = await_abstract_socket(SEALED_MARK, SEAL_TRIES);

    if (mark < 0)
        report_failure("namespace",
                       "this container is not in the one of `postern-init seal`, or its proof failed");
    close(mark);
    confine_self();
    probe_privileges();
    report_end();
    return run_on_our_streams(arguments, 0, command_catch_signals(), -1);
}
