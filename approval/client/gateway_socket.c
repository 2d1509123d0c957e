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

static bool start_tls(struct gateway_socket *wire, const struct gateway_endpoint *remote)
{
    struct address ip;

    wire->tls = SSL_new(remote->tls);
    if (!wire->tls || !SSL_set_fd(wire->tls, wire->fd))
        return false;
    SSL_set_connect_state(wire->tls);
    SSL_set_hostflags(wire->tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (remote->name.length > 0)
        return SSL_set1_host(wire->tls, remote->name.text) &&
               SSL_set_tlsext_host_name(wire->tls, unconst(remote->name.text));
    return socket_address_ip(&remote->address.any, &ip) &&
           X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(wire->tls), address_format(&ip).text);
}

struct gateway_socket *gateway_socket_open(const struct gateway_endpoint *remote,
                                           const union socket_address *address, uv_poll_cb on_ready,
                                           void *owner)
{
    int fd =
        address ? connect_by_tcp(address) : unix_socket_connect(remote->path, SOCK_STREAM | SOCK_NONBLOCK);

    if (fd < 0)
        return NULL;
    struct gateway_socket *wire = calloc(1, sizeof *wire);
    if (!wire || uv_poll_init(remote->loop, &wire->poll, fd) != 0) {
        free(wire);
        close(fd);
        errno = ENOMEM;
        return NULL;
    }
    wire->fd = fd;
    wire->on_ready = on_ready;
    wire->poll.data = owner;
    if (!remote->has_tls || start_tls(wire, remote))
        return wire;
    gateway_socket_close(wire);
    errno = ENOMEM;
    return NULL;
}

static ssize_t await(struct gateway_socket *wire, int events)
{
    uv_poll_start(&wire->poll, events, wire->on_ready);
    return GATEWAY_SOCKET_WAIT;
}

static ssize_t after_plain(struct gateway_socket *wire, ssize_t result, int events)
{
    if (result >= 0)
        return result;
    if (errno == EAGAIN)
        return await(wire, events);
    wire->failure = strerror(errno);
    return GATEWAY_SOCKET_FAILED;
}

static ssize_t after_tls(struct gateway_socket *wire, int result)
{
    int error = SSL_get_error(wire->tls, result);
    long verdict = SSL_get_verify_result(wire->tls);

    if (error == SSL_ERROR_NONE || error == SSL_ERROR_ZERO_RETURN)
        return result > 0 ? result : 0;
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return await(wire, error == SSL_ERROR_WANT_READ ? UV_READABLE : UV_WRITABLE);
    if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH)
        wire->failure = "its certificate is for another name";
    else if (verdict == X509_V_ERR_CERT_HAS_EXPIRED)
        wire->failure = "its certificate has expired";
    else if (verdict != X509_V_OK)
        wire->failure = "its certificate is not trusted (SSL_CERT_FILE can name its authority)";
    else
        wire->failure = error == SSL_ERROR_SYSCALL && errno ? strerror(errno) : "TLS failed";
    ERR_clear_error();
    return GATEWAY_SOCKET_FAILED;
}

ssize_t gateway_socket_send(struct gateway_socket *wire, struct slice bytes)
{
    if (wire->tls)
        return after_tls(wire, SSL_write(wire->tls, bytes.data, (int)bytes.length));
    return after_plain(wire, send(wire->fd, bytes.data, bytes.length, MSG_NOSIGNAL), UV_WRITABLE);
}

ssize_t gateway_socket_receive(struct gateway_socket *wire, char *into, size_t size)
{
    if (wire->tls)
        return after_tls(wire, SSL_read(wire->tls, into, (int)size));
    return after_plain(wire, recv(wire->fd, into, size, 0), UV_READABLE);
}

static void free_wire(uv_handle_t *poll)
{
    free(CONTAINER_OF(poll, struct gateway_socket, poll));
}

void gateway_socket_close(struct gateway_socket *wire)
{
    if (!wire)
        return;
    uv_close((uv_handle_t *)&wire->poll, free_wire);
    SSL_free(wire->tls);
    close(wire->fd);
}
