#include "approval/client/gateway_socket.h"

#include "net/unix_socket.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

static int connect_by_tcp(const union socket_address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, &address->any, socket_address_size(address)) == 0 || errno == EINPROGRESS)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

static bool start_tls(struct gateway_socket *conn, const struct gateway_endpoint *endpoint)
{
    struct address ip;

    conn->tls = SSL_new(endpoint->tls);
    if (!conn->tls || !SSL_set_fd(conn->tls, conn->fd))
        return false;
    SSL_set_connect_state(conn->tls);
    SSL_set_hostflags(conn->tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (endpoint->name.length > 0)
        return SSL_set1_host(conn->tls, endpoint->name.text) &&
               SSL_set_tlsext_host_name(conn->tls, unconst(endpoint->name.text));
    return socket_address_ip(&endpoint->address.any, &ip) &&
           X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(conn->tls), address_format(&ip).text);
}

struct gateway_socket *gateway_socket_open(const struct gateway_endpoint *endpoint,
                                           const union socket_address *address, uv_poll_cb on_ready,
                                           void *owner)
{
    int fd =
        address ? connect_by_tcp(address) : unix_socket_connect(endpoint->path, SOCK_STREAM | SOCK_NONBLOCK);

    if (fd < 0)
        return NULL;
    struct gateway_socket *conn = calloc(1, sizeof *conn);
    if (!conn || uv_poll_init(endpoint->loop, &conn->poll, fd) != 0) {
        free(conn);
        close(fd);
        errno = ENOMEM;
        return NULL;
    }
    conn->fd = fd;
    conn->on_ready = on_ready;
    conn->poll.data = owner;
    if (!endpoint->has_tls || start_tls(conn, endpoint))
        return conn;
    gateway_socket_close(conn);
    errno = ENOMEM;
    return NULL;
}

static ssize_t await(struct gateway_socket *conn, int events)
{
    uv_poll_start(&conn->poll, events, conn->on_ready);
    return GATEWAY_SOCKET_WAIT;
}

static ssize_t after_plain(struct gateway_socket *conn, ssize_t result, int events)
{
    if (result >= 0)
        return result;
    if (errno == EAGAIN)
        return await(conn, events);
    conn->failure = strerror(errno);
    return GATEWAY_SOCKET_FAILED;
}

static ssize_t after_tls(struct gateway_socket *conn, int result)
{
    int error = SSL_get_error(conn->tls, result);
    long verified = SSL_get_verify_result(conn->tls);

    if (error == SSL_ERROR_NONE || error == SSL_ERROR_ZERO_RETURN)
        return result > 0 ? result : 0;
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return await(conn, error == SSL_ERROR_WANT_READ ? UV_READABLE : UV_WRITABLE);
    if (verified == X509_V_ERR_HOSTNAME_MISMATCH || verified == X509_V_ERR_IP_ADDRESS_MISMATCH)
        conn->failure = "its certificate is for another name";
    else if (verified == X509_V_ERR_CERT_HAS_EXPIRED)
        conn->failure = "its certificate has expired";
    else if (verified != X509_V_OK)
        conn->failure = "its certificate is not trusted (SSL_CERT_FILE can name its authority)";
    else
        conn->failure = error == SSL_ERROR_SYSCALL && errno ? strerror(errno) : "TLS failed";
    ERR_clear_error();
    return GATEWAY_SOCKET_FAILED;
}

ssize_t gateway_socket_send(struct gateway_socket *conn, struct slice bytes)
{
    if (conn->tls)
        return after_tls(conn, SSL_write(conn->tls, bytes.data, (int)bytes.length));
    return after_plain(conn, send(conn->fd, bytes.data, bytes.length, MSG_NOSIGNAL), UV_WRITABLE);
}

ssize_t gateway_socket_receive(struct gateway_socket *conn, char *into, size_t size)
{
    if (conn->tls)
        return after_tls(conn, SSL_read(conn->tls, into, (int)size));
    return after_plain(conn, recv(conn->fd, into, size, 0), UV_READABLE);
}

static void on_closed(uv_handle_t *poll)
{
    free(CONTAINER_OF(poll, struct gateway_socket, poll));
}

void gateway_socket_close(struct gateway_socket *conn)
{
    if (!conn)
        return;
    uv_close((uv_handle_t *)&conn->poll, on_closed);
    SSL_free(conn->tls);
    close(conn->fd);
}
