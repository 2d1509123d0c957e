/* The benchmark's client. It counts wrong and short answers, and fails if there is any. */
#include "base/macros.h"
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
#include <time.h>
#include <unistd.h>

#define WORKERS_MAX 512
#define PACED_BYTES_A_SECOND (50.0 * 1024 * 1024)
#define ERRORS_MAX 100 /* each may have cost its 30 s of timeout */

static const char usage[] = "usage: bench-load tunnel|paced|upload|hold|get|refused|mixed|lookup "
                            "proxy|relay[@ADDRESS] PORT COUNT AT_ONCE BYTES";

/* A job gets a new socket, and returns NULL or what went wrong. */
typedef const char *job(int fd);

static struct {
    job *run;
    bool is_paced;
    bool is_proxy; /* a TCP relay takes the hello at once */
    struct in_addr address;
    uint16_t port;
    struct order order;
    unsigned char hello[HELLO_SIZE];
    char request[256];
} plan;

static atomic_long left;
static atomic_long errors;
static _Atomic(const char *) last_error;
static double *seconds; /* what each job took */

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
    memcpy(at, &plan.order, sizeof plan.order);
    at = mempcpy(at + 32, "\x00\x00\x02\x13\x01\x01\x00", 7); /* no session, one cipher, no compression */
    at = put16(at, (size_t)(end - at) - 2);
    at = put16(put16(put16(at, 0), name_size + 5), name_size + 3); /* server_name */
    at = mempcpy(put16(at + 1, name_size), ORIGIN_NAME, name_size);
    at = put16(at, 21); /* padding */
    put16(at, (size_t)(end - at) - 2);
}

static bool send_all(int fd, const void *bytes, size_t size)
{
    return send(fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

/* Returns how many bytes came after the response's head, or -1 if there is none with that status. */
static ssize_t exchange_heads(int fd, const char *request, const char *status)
{
    char text[8192];
    size_t size = 0;
    const char *end;

    if (!send_all(fd, request, strlen(request)))
        return -1;
    while (!(end = memmem(text, size, "\r\n\r\n", 4))) {
        ssize_t count = recv(fd, text + size, sizeof text - size, 0);
        if (count <= 0)
            return -1;
        size += (size_t)count;
    }
    return size < 12 || memcmp(text + 9, status, 3) != 0 ? -1 : text + size - (end + 4);
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static const char *discard(int fd, uint64_t size)
{
    const size_t most = plan.is_paced ? 64 * KIB : 1 << 20;
    double due = plan.is_paced ? now() : 0;

    while (size > 0) {
        ssize_t count = recv(fd, NULL, size < most ? size : most, MSG_TRUNC);

        if (count <= 0)
            return "a short answer";
        size -= (size_t)count;
        due += (double)count / PACED_BYTES_A_SECOND;
        double early = plan.is_paced ? due - now() : 0;
        if (early > 0)
            usleep((useconds_t)(1e6 * early));
    }
    return NULL;
}

static const char *tunnel(int fd)
{
    static char zeros[256 * KIB];

    if (plan.is_proxy &&
        exchange_heads(fd, "CONNECT " ORIGIN_NAME ":443 HTTP/1.1\r\nHost: " ORIGIN_NAME ":443\r\n\r\n",
                       "200") != 0)
        return "no 200 for a CONNECT";
    bool is_sent = send_all(fd, plan.hello, sizeof plan.hello);
    for (uint64_t rest = plan.order.up, size; is_sent && rest > 0; rest -= size) {
        size = rest < sizeof zeros ? rest : sizeof zeros;
        is_sent = send_all(fd, zeros, size);
    }
    return is_sent ? discard(fd, plan.order.down) : "a failed send";
}

static const char *hold(int fd)
{
    return dup(fd) < 0 ? "no descriptor" : tunnel(fd);
}

static const char *get(int fd)
{
    ssize_t early = exchange_heads(fd, plan.request, "200");

    return early < 0 ? "no 200 for a GET" : discard(fd, plan.order.down - (size_t)early);
}

static const char *refused(int fd)
{
    if (exchange_heads(fd, "CONNECT denied.test:443 HTTP/1.1\r\nHost: denied.test:443\r\n\r\n", "403") < 0)
        return "no 403 for an unlisted name";
    while (recv(fd, NULL, 1 << 20, MSG_TRUNC | MSG_DONTWAIT) > 0)
        continue;
    return NULL;
}

/* Each is for a new name, which is the most work. */
static const char *lookup(int fd)
{
    static atomic_ulong turns;
    char query[] = "id\1\0\0\1\0\0\0\0\0\0\x0c"
                   "n00000000000\4test\0\0\1\0\1";
    char answer[512];
    char digits[24];

    snprintf(digits, sizeof digits, "%07d%04lu", getpid() % 10000000, turns++ % 10000);
    memcpy(query + 14, digits, 11);
    return send_all(fd, query, sizeof query - 1) && recv(fd, answer, sizeof answer, 0) > (ssize_t)sizeof query
               ? NULL
               : "no address";
}

static const char *quit(int fd, const char *request, bool resets)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){resets, 0}, sizeof(struct linger));
    return send_all(fd, request, strlen(request)) ? NULL : "a failed send";
}

/* For the soak: of every eight, four are served, two are refused, and two give up. */
static const char *mixed(int fd)
{
    static job *const honest[] = {tunnel, get, refused};
    static const char *const openings[] = {"", "CONNECT ori",
                                           "CONNECT " ORIGIN_NAME ":443 HTTP/1.1\r\n\r\n\x16\x03",
                                           "GET http://" ORIGIN_NAME "/ HTTP/1.0\r\n\r\n", "\x05\x01"};
    static atomic_ulong turns;
    unsigned long turn = turns++;

    return turn % 8 < 6 ? honest[turn % 8 % COUNT_OF(honest)](fd)
                        : quit(fd, openings[turn / 8 % COUNT_OF(openings)], turn % 2);
}

static const char *run_once(void)
{
    struct sockaddr_in address = {AF_INET, htons(plan.port), plan.address};
    struct timeval timeout = {.tv_sec = 30};
    int fd = socket(AF_INET, plan.run == lookup ? SOCK_DGRAM : SOCK_STREAM, 0);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    const char *error =
        connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? plan.run(fd) : "no connection";
    close(fd);
    return error;
}

static void *work(void *unused)
{
    for (long number; errors < ERRORS_MAX && (number = --left) >= 0;) {
        double started = now();
        const char *error = run_once();

        seconds[number] = now() - started;
        if (error) {
            errors++;
            last_error = error;
        }
    }
    return unused;
}

static void read_plan(char **argv)
{
    static const struct {
        const char *name;
        job *run;
    } jobs[] = {{"tunnel", tunnel}, {"paced", tunnel},    {"upload", tunnel}, {"hold", hold},
                {"get", get},       {"refused", refused}, {"mixed", mixed},   {"lookup", lookup}};
    unsigned long long bytes = strtoull(argv[6], NULL, 10);

    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        if (strcmp(argv[1], jobs[i].name) == 0)
            plan.run = jobs[i].run;
    }
    plan.is_paced = strcmp(argv[1], "paced") == 0;
    plan.is_proxy = strncmp(argv[2], "proxy", strlen("proxy")) == 0;
    plan.address.s_addr = inet_addr(strchr(argv[2], '@') ? strchr(argv[2], '@') + 1 : "127.0.0.1");
    plan.port =
        (uint16_t)(strtoul(argv[3], NULL, 10) + (plan.run == get && !plan.is_proxy ? RELAY_PLAIN_OFFSET : 0));
    plan.order = strcmp(argv[1], "upload") == 0 ? (struct order){bytes, 1} : (struct order){0, bytes};
    snprintf(plan.request, sizeof plan.request,
             "GET http://" ORIGIN_NAME "/%llu HTTP/1.1\r\nHost: " ORIGIN_NAME
             "\r\nUser-Agent: bench\r\nAccept: */*\r\nConnection: close\r\n\r\n",
             bytes);
    make_hello();
}

static int compare_seconds(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

int main(int argc, char **argv)
{
    pthread_t workers[WORKERS_MAX];

    if (argc != 7)
        errx(2, "%s", usage);
    read_plan(argv);
    size_t count = strtoul(argv[4], NULL, 10);
    size_t at_once = strtoul(argv[5], NULL, 10);
    if (!plan.run || count == 0 || at_once > WORKERS_MAX || !(seconds = calloc(count, sizeof *seconds)))
        errx(2, "%s", usage);

    left = (long)count;
    for (size_t i = 0; i < at_once; i++) {
        if (pthread_create(&workers[i], NULL, work, NULL) != 0)
            errx(1, "cannot start a thread");
    }
    for (size_t i = 0; i < at_once; i++)
        pthread_join(workers[i], NULL);
    if (errors > 0)
        errx(1, "%ld of %zu failed, the last with %s", (long)errors, count, (const char *)last_error);

    qsort(seconds, count, sizeof *seconds, compare_seconds);
    printf("p99 %f\n", seconds[count * 99 / 100]);
    fflush(stdout);
    return getchar() == EOF ? 0 : 1; /* held tunnels stay open until standard input ends */
}
