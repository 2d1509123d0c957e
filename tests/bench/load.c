/* The benchmark's client. Any wrong or short answer ends it with a failure. */
#include "policy/base.h"
#include "tests/bench/wire.h"

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORKERS_MAX 256

static const char usage[] =
    "usage: bench-load tunnel|hold|get|refused|mixed proxy|relay PORT COUNT AT_ONCE BYTES";

static struct {
    void (*job)(void);
    bool sends_connect; /* a bare relay takes the hello at once */
    uint16_t port;
    atomic_long left;
    answer_size bytes;
    unsigned char hello[HELLO_SIZE];
} plan;

static unsigned char *put16(unsigned char *at, size_t value)
{
    at[0] = (unsigned char)(value >> 8);
    at[1] = (unsigned char)value;
    return at + 2;
}

static void make_hello(void)
{
    const size_t name_size = sizeof ORIGIN_NAME - 1;
    const unsigned char *end = plan.hello + HELLO_SIZE;
    unsigned char *at = mempcpy(plan.hello, "\x16\x03\x01", 3);

    at = mempcpy(put16(at, HELLO_SIZE - 5), "\x01\x00", 2);
    at = put16(put16(at, HELLO_SIZE - 9), 0x0303);
    memcpy(at, &plan.bytes, sizeof plan.bytes);
    at = mempcpy(at + 32, "\x00\x00\x02\x13\x01\x01\x00", 7); /* no session, one cipher, no compression */
    at = put16(at, (size_t)(end - at) - 2);
    at = put16(put16(put16(at, 0), name_size + 5), name_size + 3); /* server_name */
    at = mempcpy(put16(at + 1, name_size), ORIGIN_NAME, name_size);
    at = put16(at, 21); /* padding */
    put16(at, (size_t)(end - at) - 2);
}

static int connect_to_proxy(void)
{
    struct sockaddr_in address = {AF_INET, htons(plan.port), {htonl(INADDR_LOOPBACK)}};
    struct timeval patience = {.tv_sec = 30};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "connect");
    return fd;
}

static void send_all(int fd, const void *bytes, size_t size)
{
    if (send(fd, bytes, size, MSG_NOSIGNAL) != (ssize_t)size)
        err(1, "send");
}

/* Returns how many bytes came after the response's head. */
static size_t exchange_heads(int fd, const char *request, const char *status)
{
    char text[8192];
    size_t size = 0;
    const char *end;

    send_all(fd, request, strlen(request));
    while (!(end = memmem(text, size, "\r\n\r\n", 4))) {
        ssize_t count = recv(fd, text + size, sizeof text - size, 0);
        if (count <= 0)
            errx(1, "no whole answer to %s", request);
        size += (size_t)count;
    }
    if (size < 12 || memcmp(text + 9, status, 3) != 0)
        errx(1, "wanted %s, got %.*s", status, (int)(end - text), text);
    return size - (size_t)(end + 4 - text);
}

static void discard(int fd, answer_size size)
{
    while (size > 0) {
        ssize_t count = recv(fd, NULL, size < 1 << 20 ? size : 1 << 20, MSG_TRUNC);
        if (count <= 0)
            errx(1, "the answer is %llu bytes short", (unsigned long long)size);
        size -= (size_t)count;
    }
}

static int open_tunnel(void)
{
    int fd = connect_to_proxy();

    if (plan.sends_connect)
        exchange_heads(fd, "CONNECT " ORIGIN_NAME ":443 HTTP/1.1\r\nHost: " ORIGIN_NAME ":443\r\n\r\n",
                       "200");
    send_all(fd, plan.hello, sizeof plan.hello);
    discard(fd, plan.bytes);
    return fd;
}

static void tunnel(void)
{
    close(open_tunnel());
}

static void hold(void)
{
    open_tunnel();
}

static void get(void)
{
    int fd = connect_to_proxy();
    size_t early = exchange_heads(fd,
                                  "GET http://" ORIGIN_NAME "/page HTTP/1.1\r\nHost: " ORIGIN_NAME
                                  "\r\nUser-Agent: bench\r\nAccept: */*\r\nConnection: close\r\n\r\n",
                                  "200");

    discard(fd, PLAIN_BODY_SIZE - early);
    close(fd);
}

static void refused(void)
{
    int fd = connect_to_proxy();

    exchange_heads(fd, "CONNECT denied.test:443 HTTP/1.1\r\nHost: denied.test:443\r\n\r\n", "403");
    while (recv(fd, NULL, 1 << 20, MSG_TRUNC | MSG_DONTWAIT) > 0)
        continue;
    close(fd);
}

static void quit(const char *request, bool resets)
{
    int fd = connect_to_proxy();

    send_all(fd, request, strlen(request));
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){resets, 0}, sizeof(struct linger));
    close(fd);
}

/* For the soak: of every eight, four are served, two are refused, and two give up. */
static void mixed(void)
{
    static void (*const honest[])(void) = {tunnel, get, refused};
    static const char *const openings[] = {"", "CONNECT ori",
                                           "CONNECT " ORIGIN_NAME ":443 HTTP/1.1\r\n\r\n\x16\x03",
                                           "GET http://" ORIGIN_NAME "/ HTTP/1.0\r\n\r\n", "\x05\x01"};
    static atomic_ulong turns;
    unsigned long turn = turns++;

    if (turn % 8 < 6)
        honest[turn % 8 % COUNT_OF(honest)]();
    else
        quit(openings[turn / 8 % COUNT_OF(openings)], turn % 2);
}

static void *work(void *unused)
{
    while (atomic_fetch_sub(&plan.left, 1) > 0)
        plan.job();
    return unused;
}

static void read_plan(char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } jobs[] = {{"tunnel", tunnel}, {"hold", hold}, {"get", get}, {"refused", refused}, {"mixed", mixed}};

    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        if (strcmp(argv[1], jobs[i].name) == 0)
            plan.job = jobs[i].run;
    }
    plan.sends_connect = strcmp(argv[2], "proxy") == 0;
    plan.port = (uint16_t)strtoul(argv[3], NULL, 10);
    plan.left = strtol(argv[4], NULL, 10);
    plan.bytes = strtoull(argv[6], NULL, 10);
    make_hello();
}

int main(int argc, char **argv)
{
    pthread_t workers[WORKERS_MAX];

    if (argc != 7)
        errx(2, "%s", usage);
    read_plan(argv);
    size_t count = strtoul(argv[5], NULL, 10);
    if (!plan.job || count > WORKERS_MAX)
        errx(2, "%s", usage);

    for (size_t i = 0; i < count; i++) {
        if (pthread_create(&workers[i], NULL, work, NULL) != 0)
            errx(1, "cannot start a thread");
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(workers[i], NULL);

    /* Held tunnels stay open until standard input ends. */
    puts("done");
    fflush(stdout);
    return getchar() == EOF ? 0 : 1;
}
