#include "init/connect.h"

#include "base/slice.h"

#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_MISTAKE 2

static const char help[] =
    "Usage: postern connect HOST PORT\n"
    "\n"
    "Connects standard input and output to a `tcp` service, through the sidecar in $http_proxy. This is\n"
    "the only Postern command that exists inside a sandbox.\n"
    "\n"
    "Examples:\n"
    "  ssh -o ProxyCommand='postern connect %h %p' git@git.corp.example\n"
    "\n"
    "Exit status: 0 the host has closed the connection, 1 it was refused or cut, 2 a wrong argument.\n";

static int fail(const char *what, const char *cause)
{
    fprintf(stderr, "postern connect: %s: %s\n", what, cause);
    return EXIT_FAILURE;
}

static bool is_made_of(const char *text, const char *alphabet)
{
    return text && text[0] && text[strspn(text, alphabet)] == '\0';
}

static bool find_sidecar(struct sockaddr_in *address)
{
    const char *url = getenv("http_proxy");
    char host[16];
    char port[6];

    if (!url || sscanf(url, "http://%15[^:]:%5[0-9]", host, port) != 2)
        return false;
    *address = (struct sockaddr_in){AF_INET, htons((uint16_t)strtoul(port, NULL, 10))};
    return inet_pton(AF_INET, strcmp(host, "localhost") == 0 ? "127.0.0.1" : host, &address->sin_addr) == 1;
}

/* A byte at a time, as what follows the head is the host's. */
static void read_head(int fd, char *head, size_t size)
{
    for (size_t length = 0;
         length + 1 < size && !strstr(head, "\r\n\r\n") && read(fd, head + length, 1) == 1;)
        length++;
}

static char bytes[64 * KIB];

static bool write_bytes(int to, ssize_t count)
{
    for (ssize_t done = 0, step; done < count; done += step) {
        if ((step = write(to, bytes + done, (size_t)(count - done))) < 0)
            return false;
    }
    return true;
}

static bool download(int fd)
{
    ssize_t count;

    while ((count = read(fd, bytes, sizeof bytes)) > 0 && write_bytes(STDOUT_FILENO, count))
        continue;
    return count == 0;
}

/*
 * The kernel reports a reset once, and if a write takes the report, the reader sees a plain end. So this
 * returns whether it has taken one, and SIGTERM cannot end it in a write.
 */
static bool upload(int fd)
{
    sigset_t term;
    ssize_t count;

    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        sigprocmask(SIG_UNBLOCK, &term, NULL);
        if ((count = read(STDIN_FILENO, bytes, sizeof bytes)) <= 0)
            break;
        sigprocmask(SIG_BLOCK, &term, NULL);
        if (!write_bytes(fd, count))
            return errno == ECONNRESET;
    }
    shutdown(fd, SHUT_WR);
    return false;
}

/* Returns whether it has met a reset. */
static bool stop_uploader(pid_t uploader, int fd)
{
    int status;

    shutdown(fd, SHUT_WR); /* which ends a write that waits */
    kill(uploader, SIGTERM);
    return waitpid(uploader, &status, 0) == uploader && WIFEXITED(status) && WEXITSTATUS(status) != 0;
}

/* A process for each direction, so that neither can hold the other up. */
static int relay(int fd)
{
    signal(SIGTERM, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    pid_t uploader = fork();

    if (uploader == 0) {
        close(STDOUT_FILENO);
        _exit(upload(fd));
    }
    int cause = uploader > 0 && download(fd) ? 0 : errno;
    if (uploader > 0 && stop_uploader(uploader, fd))
        cause = ECONNRESET;
    return cause ? fail("the connection was cut", strerror(cause)) : EXIT_SUCCESS;
}

int connect_main(char **arguments)
{
    struct sockaddr_in sidecar;
    char head[2 * KIB] = "";
    char target[300];

    if (arguments[0] && (strcmp(arguments[0], "--help") == 0 || strcmp(arguments[0], "-h") == 0))
        return fputs(help, stdout) < 0;
    if (!is_made_of(arguments[0], ASCII_ALPHANUMERICS "._-:") || !is_made_of(arguments[1], "0123456789") ||
        arguments[2]) {
        fputs("postern connect: give a host and a port: see postern connect --help\n", stderr);
        return EXIT_MISTAKE;
    }
    if (!find_sidecar(&sidecar))
        return fail("no sidecar is known",
                    "http_proxy must be like http://127.0.0.1:3128, as it is in a sandbox");
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (struct sockaddr *)&sidecar, sizeof sidecar) != 0)
        return fail("cannot reach the sidecar", strerror(errno));

    snprintf(target, sizeof target, strchr(arguments[0], ':') ? "[%s]:%s" : "%s:%s", arguments[0],
             arguments[1]);
    dprintf(fd, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n", target, target);
    read_head(fd, head, sizeof head);
    if (strncmp(head, "HTTP/1.1 200 ", strlen("HTTP/1.1 200 ")) == 0)
        return relay(fd);
    head[strspn(head, ASCII_ALPHANUMERICS " /.,:;'_()-")] = '\0';
    return fail(target, head[0] ? head : "the sidecar did not answer");
}
