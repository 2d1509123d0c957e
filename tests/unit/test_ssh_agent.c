#include "base/writer.h"
#include "sandbox/ssh/agent_session.h"
#include "tests/unit/support.h"

#include <arpa/inet.h>
#include <openssl/evp.h>

#define SESSION "the hash of one key exchange"

static void put(struct writer *message, struct slice text)
{
    uint32_t length = htonl((uint32_t)text.length);

    writer_slice(message, (struct slice){(const char *)&length, sizeof length});
    writer_slice(message, text);
}

static struct writer fresh_message(const char *start)
{
    struct writer message = {arena_alloc(KIB), KIB};

    writer_text(&message, start);
    return message;
}

static struct slice typed(const uint8_t *bytes, size_t size)
{
    struct writer message = fresh_message("");

    put(&message, slice_of("ssh-ed25519"));
    put(&message, (struct slice){(const char *)bytes, size});
    return writer_result(&message);
}

/* A host's key, and its signature of SESSION. */
struct host {
    struct slice key;
    struct slice signature;
};

static struct host host_of(uint8_t seed)
{
    uint8_t bytes[64] = {seed};
    EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, bytes, 32);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    struct host host;

    assert_true(EVP_PKEY_get_raw_public_key(key, bytes, &(size_t){32}));
    host.key = typed(bytes, 32);
    assert_true(EVP_DigestSignInit(context, NULL, NULL, NULL, key));
    assert_true(EVP_DigestSign(context, bytes, &(size_t){64}, (const uint8_t *)SESSION, strlen(SESSION)));
    host.signature = typed(bytes, 64);
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    return host;
}

static struct agent_session session_for(struct host host)
{
    struct agent_session session = {0};
    uint8_t *text = arena_alloc(KIB);

    EVP_EncodeBlock(text, (const uint8_t *)host.key.data, (int)host.key.length);
    STRING_LIST_ADD(&session.host_keys, (const char *)text);
    return session;
}

static struct slice binding(struct host host, const char *id, bool is_for_forwarding)
{
    struct writer message = fresh_message("\033");

    put(&message, slice_of("session-bind@openssh.com"));
    put(&message, host.key);
    put(&message, slice_of(id));
    put(&message, host.signature);
    writer_char(&message, (char)is_for_forwarding);
    return writer_result(&message);
}

static struct slice login(const char *id, struct slice host_key)
{
    struct writer data = fresh_message("");
    struct writer message = fresh_message("\015");

    put(&data, slice_of(id));
    writer_char(&data, 50);
    put(&data, slice_of("git"));
    put(&data, slice_of("ssh-connection"));
    put(&data, slice_of("publickey-hostbound-v00@openssh.com"));
    writer_char(&data, 1);
    put(&data, slice_of("algorithm"));
    put(&data, slice_of("key"));
    put(&data, host_key);
    put(&message, slice_of("key"));
    put(&message, writer_result(&data));
    put(&message, slice_of(""));
    return writer_result(&message);
}

TEST(only_the_allowed_hosts_signature_binds_a_session)
{
    struct host allowed = host_of(1);
    struct host other = host_of(2);
    struct agent_session session = session_for(allowed);
    const struct slice refused[] = {slice_of("\013"),
                                    login(SESSION, allowed.key),
                                    binding(other, SESSION, false),
                                    binding((struct host){allowed.key, other.signature}, SESSION, false),
                                    binding(allowed, "another", false),
                                    binding(allowed, SESSION, true)};

    for (size_t i = 0; i < COUNT_OF(refused); i++)
        CHECK(!agent_session_admits(&session, refused[i]), refused[i]);
    assert_true(agent_session_admits(&session, binding(allowed, SESSION, false)));
}

TEST(bound_session_gets_only_the_keys_and_its_own_login)
{
    struct host allowed = host_of(1);
    struct agent_session session = session_for(allowed);
    const struct slice refused[] = {login("another", allowed.key), login(SESSION, host_of(2).key),
                                    binding(allowed, SESSION, false), slice_of("\023"), slice_of("")};

    assert_true(agent_session_admits(&session, binding(allowed, SESSION, false)));
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        CHECK(!agent_session_admits(&session, refused[i]), refused[i]);
    assert_true(agent_session_admits(&session, slice_of("\013")));
    assert_true(agent_session_admits(&session, login(SESSION, allowed.key)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_allowed_hosts_signature_binds_a_session),
        cmocka_unit_test(bound_session_gets_only_the_keys_and_its_own_login),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
