#include "proxy/core/client_hello.h"

#include "base/reader.h"
#include "base/writer.h"

/* RFC 8446, sections 4 and 5.1; RFC 6066, section 3. */
enum {
    RECORD_HANDSHAKE = 22,
    RECORD_MAJOR_VERSION = 3,
    RECORD_PAYLOAD_MAX = 16384,
    MESSAGE_CLIENT_HELLO = 1,
    MESSAGE_HEADER_SIZE = 4,
    RANDOM_SIZE = 32,
    SESSION_ID_MAX = 32,
    NAME_TYPE_HOST = 0,
    EXTENSION_SERVER_NAME = 0,
    EXTENSION_ECH = 0xfe0d,
    EXTENSION_ESNI = 0xffce, /* ECH's forerunner */
};

static struct refusal malformed(void)
{
    return refusal_of(REASON_NOT_TLS, "the ClientHello is malformed");
}

/* Gives the next record's payload, or a failed reader if it is not all there yet. False if it is not TLS. */
static bool read_tls_record(struct reader *input, struct reader *payload)
{
    uint8_t type = reader_u8(input);
    if (!input->failed && type != RECORD_HANDSHAKE)
        return false;
    uint8_t major = reader_u8(input);
    if (!input->failed && major != RECORD_MAJOR_VERSION)
        return false;
    reader_u8(input);
    uint16_t length = reader_u16(input);
    if (!input->failed && (length == 0 || length > RECORD_PAYLOAD_MAX))
        return false;
    *payload = reader_take(input, length);
    return true;
}

static struct refusal scan_tls_records(struct client_hello_scan *scan, struct slice bytes, bool *is_whole)
{
    struct reader input = reader_of(slice_after(bytes, scan->scanned));
    struct reader payload;

    for (;;) {
        if (!read_tls_record(&input, &payload))
            return refusal_of(REASON_NOT_TLS, NULL);
        if (payload.failed)
            return NO_REFUSAL;
        scan->scanned = (uint32_t)(bytes.length - input.rest.length);
        for (; scan->payload < MESSAGE_HEADER_SIZE && reader_has_more(&payload); scan->payload++)
            scan->type_length = scan->type_length << 8 | reader_u8(&payload);
        scan->payload += (uint32_t)payload.rest.length;
        if (scan->payload < MESSAGE_HEADER_SIZE)
            continue;

        uint32_t size = MESSAGE_HEADER_SIZE + (scan->type_length & 0xffffff);
        if (scan->type_length >> 24 != MESSAGE_CLIENT_HELLO)
            return refusal_of(REASON_NOT_TLS, NULL);
        if (size > CLIENT_HELLO_MAX)
            return refusal_of(REASON_HEAD_TOO_LARGE, NULL);
        /* More in the same record could only be a second hello, which the origin might prefer. */
        if (scan->payload > size)
            return malformed();
        *is_whole = scan->payload == size;
        if (*is_whole)
            return NO_REFUSAL;
    }
}

static struct slice join_tls_records(struct slice records)
{
    static char message[CLIENT_HELLO_MAX];
    struct writer writer = WRITER_OVER(message);
    struct reader input = reader_of(records);
    struct reader payload;

    while (reader_has_more(&input) && read_tls_record(&input, &payload))
        writer_slice(&writer, payload.rest);
    return writer_result(&writer);
}

static bool is_name_of(struct slice text, const struct hostname *target)
{
    struct hostname name;

    return hostname_parse(text, &name) == HOSTNAME_VALID && hostname_equals(&name, target);
}

static bool read_server_names(struct reader extension, const struct hostname *target,
                              struct client_hello *hello)
{
    struct reader list = reader_vector16(&extension);

    do {
        if (reader_u8(&list) != NAME_TYPE_HOST)
            return false;
        struct reader name = reader_vector16(&list);
        if (hello->name_count++ == 0 || is_name_of(hello->name, target))
            hello->name = name.rest;
    } while (reader_has_more(&list));
    return reader_is_spent(&list) && reader_is_spent(&extension);
}

static bool read_message(struct slice bytes, const struct hostname *target, struct client_hello *hello)
{
    struct reader message = reader_of(bytes);

    reader_take(&message, MESSAGE_HEADER_SIZE);
    reader_u16(&message); /* legacy_version */
    reader_take(&message, RANDOM_SIZE);
    struct reader session_id = reader_vector8(&message);
    reader_vector16(&message); /* cipher_suites */
    reader_vector8(&message);  /* legacy_compression_methods */
    if (session_id.rest.length > SESSION_ID_MAX)
        return false;
    if (reader_is_spent(&message))
        return true; /* before TLS 1.3, extensions are optional */

    struct reader extensions = reader_vector16(&message);
    while (reader_has_more(&extensions)) {
        uint16_t type = reader_u16(&extensions);
        struct reader body = reader_vector16(&extensions);

        if (type == EXTENSION_SERVER_NAME && !read_server_names(body, target, hello))
            return false;
        hello->has_ech |= type == EXTENSION_ECH || type == EXTENSION_ESNI;
    }
    return reader_is_spent(&extensions) && reader_is_spent(&message);
}

static struct refusal check_names(const struct client_hello *hello, const struct hostname *target,
                                  enum policy_ech ech)
{
    if (hello->name_count == 0 && target->length > 0)
        return refusal_of(REASON_SNI_MISSING, NULL);
    if (hello->name_count > 1)
        return refusal_of(REASON_SNI_MISMATCH, "the ClientHello has more than one server name");
    if (hello->name_count == 1 && !is_name_of(hello->name, target))
        return refusal_of(REASON_SNI_MISMATCH, NULL);
    if (hello->has_ech && ech == ECH_DENY)
        return refusal_of(REASON_ECH_DENIED, NULL);
    return NO_REFUSAL;
}

struct refusal client_hello_check(struct client_hello_scan *scan, struct slice bytes,
                                  const struct hostname *target, enum policy_ech ech,
                                  struct client_hello *hello)
{
    *hello = (struct client_hello){.name = slice_of("")};
    bytes = slice_first(bytes, CLIENT_HELLO_MAX);

    struct refusal refusal = scan_tls_records(scan, bytes, &hello->is_whole);
    if (refusal.reason == REASON_HEAD_TOO_LARGE ||
        (!refusal.reason && !hello->is_whole && bytes.length == CLIENT_HELLO_MAX))
        return refusal_of(REASON_HEAD_TOO_LARGE, "the ClientHello is larger than 64 KiB");
    if (refusal.reason || !hello->is_whole)
        return refusal;
    if (!read_message(join_tls_records(slice_first(bytes, scan->scanned)), target, hello))
        return malformed();
    return check_names(hello, target, ech);
}
