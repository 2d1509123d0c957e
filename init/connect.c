#include "init/connect.h"

#include "base/slice.h"

#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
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

static bool copy(int from, int to)
{
    static char bytes[64 * KIB];
    ssize_t count;

    while ((count = read(from, bytes, sizeof bytes)) > 0) {
        for (ssize_t done = 0, step; done < count; done += step) {
            if ((step = write(to, bytes + done, (size_t)(count - done))) < 0)
                return false;
        }
    }
    return count == 0;
}

/* A process for each direction, so that neither can hold the other up. */
static int relay(int fd)
{
    pid_t uploader = fork();

    if (uploader == 0) {
        close(STDOUT_FILENO);
        _exit(copy(STDIN_FILENO, fd) && shutdown(fd, SHUT_WR) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = uploader > 0 && copy(fd, STDOUT_FILENO) ? EXIT_SUCCESS
                                                         : fail("the connection was cut", strerror(errno));
    if (uploader > 0)
        kill(uploader, SIGKILL);
    return status;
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
