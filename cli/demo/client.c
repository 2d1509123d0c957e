#include "cli/demo/client.h"

#include "base/writer.h"
#include "net/socket_address.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TLS_ALERT 21
#define ACCESS_DENIED 49

static int connect_to(const char *text, uint16_t default_port)
{
    union socket_address address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 10}, sizeof(struct timeval));
    if (socket_address_parse(text, default_port, &address) &&
        connect(fd, &address.any, socket_address_size(&address)) == 0)
        return fd;
    printf("connect to %s: %s\n", text, strerror(errno));
    fflush(stdout);
    _exit(EXIT_FAILURE); /* the leak checker's exit handler needs ptrace, which a sandbox refuses */
}

static int connect_to_proxy(void)
{
    const char *url = getenv("http_proxy");

    return connect_to(slice_tail(slice_of(url ? url : ""), '/').data, 0);
}

static int show_answer(const char *answer)
{
    bool is_ok = slice_starts_with(slice_of(answer), "HTTP/1.1 200");
    const char *body = strstr(answer, "\r\n\r\n");

    printf("%.*s\n%s", (int)strcspn(answer, "\r"), answer, is_ok && body ? body + 4 : "");
    return is_ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int get(const char *name)
{
    char answer[4096] = "";
    int fd = connect_to_proxy();

    dprintf(fd, "GET http://%s/ HTTP/1.1\r\nHost: %s\r\n\r\n", name, name);
    recv(fd, answer, sizeof answer - 1, MSG_WAITALL);
    return show_answer(answer);
}

/* As any client would: it trusts what SSL_CERT_FILE names, and sends what API_KEY holds. */
static int call(const char *method, const char *name)
{
    const char *key = getenv("API_KEY");
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *ssl =
        context && SSL_CTX_load_verify_file(context, getenv("SSL_CERT_FILE")) ? SSL_new(context) : NULL;
    char answer[4096] = "";
    char request[512];
    size_t length = 0;
    int fd = connect_to_proxy();

    printf("In here, API_KEY is %s\n", key ? key : "not set");
    snprintf(request, sizeof request, "%s / HTTP/1.0\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n", method,
             name, key ? key : "");
    dprintf(fd, "CONNECT %s:443 HTTP/1.1\r\n\r\n", name);
    recv(fd, answer, sizeof answer - 1, 0);
    if (ssl)
        SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    if (ssl && SSL_set_fd(ssl, fd) && SSL_set1_host(ssl, name) &&
        SSL_set_tlsext_host_name(ssl, unconst(name)) && SSL_connect(ssl) == 1 &&
        SSL_write(ssl, request, (int)strlen(request)) > 0) {
        for (size_t count; SSL_read_ex(ssl, answer + length, sizeof answer - 1 - length, &count);)
            length += count;
    }
    answer[length] = '\0';
    SSL_free(ssl);
    SSL_CTX_free(context);
    return show_answer(answer);
}

static void put16(struct writer *writer, size_t value)
{
    writer_slice(writer, (struct slice){(char[]){(char)(value >> 8), (char)value}, 2});
}

/* The smallest ClientHello that names a server: RFC 8446, section 4.1.2. */
static void write_hello(struct writer *writer, struct slice name)
{
    static const char front[] = {3, 3, [34] = 0, 0, 2, 0x13, 1, 1, 0};
    size_t body = sizeof front + 11 + name.length;
    const size_t sizes[] = {name.length + 9, 0, name.length + 5, name.length + 3};

    writer_text(writer, "\x16\x03\x01");
    put16(writer, body + 4);
    put16(writer, 0x0100);
    put16(writer, body);
    writer_slice(writer, (struct slice){front, sizeof front});
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        put16(writer, sizes[i]);
    writer_char(writer, 0);
    put16(writer, name.length);
    writer_slice(writer, name);
}

static int hello(const char *name, const char *server_name)
{
    char text[512];
    char answer[256] = "";
    struct writer writer = WRITER_OVER(text);
    int fd = connect_to_proxy();

    dprintf(fd, "CONNECT %s:443 HTTP/1.1\r\n\r\n", name);
    recv(fd, answer, sizeof answer - 1, 0);
    printf("%.*s\n", (int)strcspn(answer, "\r"), answer);
    write_hello(&writer, slice_of(server_name));
    send(fd, writer.data, writer.length, MSG_NOSIGNAL);
    if (recv(fd, answer, 7, MSG_WAITALL) != 7 || answer[0] != TLS_ALERT)
        return EXIT_SUCCESS;
    printf("TLS alert %d%s\n", answer[6], answer[6] == ACCESS_DENIED ? ": access denied" : "");
    return EXIT_FAILURE;
}

int client_main(char **arguments)
{
    const char *act = arguments[0] && arguments[1] ? arguments[0] : "";

    if (strcmp(act, "get") == 0)
        return get(arguments[1]);
    if (strcmp(act, "call") == 0 && arguments[2])
        return call(arguments[1], arguments[2]);
    if (strcmp(act, "hello") == 0 && arguments[2])
        return hello(arguments[1], arguments[2]);
    if (strcmp(act, "direct") == 0)
        return close(connect_to(arguments[1], 80));
    fputs("This is a part of `postern demo`, and is not run by hand.\n", stderr);
    return 2;
}
