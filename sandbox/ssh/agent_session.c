#include "sandbox/ssh/agent_session.h"

#include "base/reader.h"
#include "sandbox/ssh/host_signature.h"

#include <openssl/evp.h>

enum {
    SSH_AGENTC_REQUEST_IDENTITIES = 11,
    SSH_AGENTC_SIGN_REQUEST = 13,
    SSH_AGENTC_EXTENSION = 27,
    SSH_MSG_USERAUTH_REQUEST = 50,
};

static struct slice read_string(struct reader *reader)
{
    return reader_vector32(reader).rest;
}

static bool is_allowed_host(const struct agent_session *session, struct slice key)
{
    char text[2 * AGENT_SESSION_KEY_MAX];

    return key.length <= AGENT_SESSION_KEY_MAX &&
           EVP_EncodeBlock((uint8_t *)text, (const uint8_t *)key.data, (int)key.length) > 0 &&
           string_list_has(session->host_keys, text);
}

/* OpenSSH's PROTOCOL.agent, section 1. A forwarded agent would serve the host's programs, and so is refused.
 */
static bool bind_session(struct agent_session *session, struct reader request)
{
    struct slice extension = read_string(&request);
    struct slice key = read_string(&request);
    struct slice id = read_string(&request);
    struct slice signature = read_string(&request);
    bool is_for_forwarding = reader_u8(&request) != 0;

    if (!reader_is_spent(&request) || !slice_equals(extension, "session-bind@openssh.com") ||
        is_for_forwarding || id.length == 0 || id.length > sizeof session->id ||
        !is_allowed_host(session, key) || !host_signature_is_valid(key, signature, id))
        return false;
    memcpy(session->host_key, key.data, key.length);
    session->host_key_length = key.length;
    memcpy(session->id, id.data, id.length);
    session->id_length = id.length;
    return true;
}

/* RFC 4252, section 7. The session's id makes the signature useless at any other host. */
static bool is_login(const struct agent_session *session, struct reader data)
{
    if (!slice_same(read_string(&data), (struct slice){session->id, session->id_length}) ||
        reader_u8(&data) != SSH_MSG_USERAUTH_REQUEST)
        return false;
    read_string(&data); /* the user */
    struct slice service = read_string(&data);
    struct slice method = read_string(&data);
    bool has_signature = reader_u8(&data) == 1;
    read_string(&data); /* the algorithm */
    read_string(&data); /* the user's key */
    bool is_for_the_host =
        slice_equals(method, "publickey") ||
        (slice_equals(method, "publickey-hostbound-v00@openssh.com") &&
         slice_same(read_string(&data), (struct slice){session->host_key, session->host_key_length}));

    return is_for_the_host && has_signature && slice_equals(service, "ssh-connection") &&
           reader_is_spent(&data);
}

static bool may_sign(const struct agent_session *session, struct reader request)
{
    read_string(&request); /* the user's key */
    struct reader data = reader_vector32(&request);
    reader_u32(&request); /* the flags */
    return reader_is_spent(&request) && is_login(session, data);
}

bool agent_session_admits(struct agent_session *session, struct slice request)
{
    struct reader reader = reader_of(request);
    uint8_t type = reader_u8(&reader);

    if (session->id_length == 0)
        return type == SSH_AGENTC_EXTENSION && bind_session(session, reader);
    if (type == SSH_AGENTC_REQUEST_IDENTITIES)
        return reader_is_spent(&reader);
    return type == SSH_AGENTC_SIGN_REQUEST && may_sign(session, reader);
}
