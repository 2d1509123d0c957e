#include "cli/demo/origin.h"

#include "cli/demo/fake_network.h"
#include "tls/authority.h"

#include <arpa/inet.h>
#include <errno.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static int listen_on(uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {inet_addr(FAKE_NETWORK_ORIGIN)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    return bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 16) == 0 ? fd : -1;
}

static SSL_CTX *make_context(const char *authority_path, struct error *error)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    BIO *file = BIO_new_file(authority_path, "w");
    struct authority authority = {0};
    struct hostname name;
    bool is_made = context && file && hostname_parse(slice_of(ORIGIN_API), &name) == HOSTNAME_VALID &&
                   authority_make(&authority, "demo", error);
    X509 *certificate = is_made ? authority_issue(&authority, &name, authority.key) : NULL;

    if (!certificate || !PEM_write_bio_X509(file, authority.certificate) ||
        !SSL_CTX_use_cert_and_key(context, certificate, authority.key, NULL, true)) {
        SSL_CTX_free(context);
        context = NULL;
    }
    X509_free(certificate);
    authority_free(&authority);
    BIO_free(file);
    return context;
}

static void serve_page(int client)
{
    char request[4096];

    if (read(client, request, sizeof request) > 0)
        dprintf(client, "HTTP/1.1 200 OK\r\n\r\nHello from the demo's web server.\n");
}

static void serve_api(int client, SSL_CTX *context)
{
    char request[4096] = "";
    SSL *ssl = SSL_new(context);

    if (ssl && SSL_set_fd(ssl, client) && SSL_accept(ssl) == 1 &&
        SSL_read(ssl, request, sizeof request - 1) > 0) {
        const char *answer = strstr(request, "Bearer " ORIGIN_API_KEY "\r\n")
                                 ? "HTTP/1.0 200 OK\r\n\r\nThe API has got the real key.\n"
                                 : "HTTP/1.0 401 Unauthorized\r\n\r\n";

        SSL_write(ssl, answer, (int)strlen(answer));
        SSL_shutdown(ssl);
    }
    SSL_free(ssl);
}

static _Noreturn void serve(struct pollfd listeners[2], SSL_CTX *context)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_IGN);
    while (poll(listeners, 2, -1) > 0) {
        int client = accept(listeners[listeners[0].revents ? 0 : 1].fd, NULL, NULL);

        if (listeners[0].revents)
            serve_page(client);
        else
            serve_api(client, context);
        close(client);
    }
    _exit(EXIT_FAILURE);
}

pid_t origin_start(const char *authority_path, struct error *error)
{
    SSL_CTX *context = make_context(authority_path, error);
    struct pollfd listeners[] = {{listen_on(80), POLLIN}, {listen_on(443), POLLIN}};
    pid_t pid = context && listeners[0].fd >= 0 && listeners[1].fd >= 0 ? fork() : -1;

    if (pid == 0)
        serve(listeners, context);
    if (pid < 0)
        error_add(error, "cannot start the demo's web server: %s", strerror(errno));
    SSL_CTX_free(context);
    return pid;
}
