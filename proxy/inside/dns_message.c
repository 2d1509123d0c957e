#include "proxy/inside/dns_message.h"

#include "base/reader.h"

enum {
    FLAG_RESPONSE = 0x8000,
    FLAGS_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    OTHER_COUNTS_SIZE = 6,
    TYPE_A = 1,
    TYPE_ANY = 255,
    CLASS_INTERNET = 1,
    POINTER_TO_THE_QUESTION = 0xc00c,
    TIME_TO_LIVE_SECONDS = 60,
};

/* Writes it with a dot after each label. A first name has nothing to point back to, so a pointer is a fault.
 */
static bool read_name(struct reader *message, struct writer *text, bool *has_dot_in_a_label)
{
    for (struct reader label; (label = reader_vector8(message)).rest.length > 0 && !message->failed;) {
        if (label.rest.length > HOSTNAME_LABEL_MAX)
            return false;
        *has_dot_in_a_label |= slice_has(label.rest, '.');
        writer_slice(text, label.rest);
        writer_char(text, '.');
    }
    return !text->failed;
}

static enum dns_code read_question(struct reader *message, struct dns_query *query)
{
    char bytes[HOSTNAME_MAX + 1];
    struct writer text = WRITER_OVER(bytes);
    struct slice start = message->rest;
    bool has_dot_in_a_label = false;
    bool has_name = read_name(message, &text, &has_dot_in_a_label);
    uint16_t type = reader_u16(message);
    uint16_t class = reader_u16(message);

    if (!has_name || message->failed)
        return DNS_FORMAT_ERROR;
    query->question = slice_first(start, start.length - message->rest.length);
    if (class != CLASS_INTERNET || (type != TYPE_A && type != TYPE_ANY))
        return DNS_NO_ERROR;
    if (has_dot_in_a_label || hostname_parse(writer_result(&text), &query->name) != HOSTNAME_VALID)
        return DNS_NO_SUCH_NAME;
    return DNS_NO_ERROR;
}

bool dns_message_parse(struct slice bytes, struct dns_query *query)
{
    struct reader message = reader_of(bytes);

    *query = (struct dns_query){.question = slice_of("")};
    query->id = reader_u16(&message);
    query->flags = reader_u16(&message);
    uint16_t questions = reader_u16(&message);

    reader_take(&message, OTHER_COUNTS_SIZE);
    if (message.failed || (query->flags & FLAG_RESPONSE))
        return false;
    if (query->flags & FLAGS_OPCODE)
        query->code = DNS_NOT_IMPLEMENTED;
    else
        query->code = questions == 1 ? read_question(&message, query) : DNS_FORMAT_ERROR;
    return true;
}

void dns_message_write_u16(struct writer *writer, uint16_t number)
{
    writer_char(writer, (char)(number >> 8));
    writer_char(writer, (char)number);
}

static void write_numbers(struct writer *writer, const uint16_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        dns_message_write_u16(writer, numbers[i]);
}

void dns_message_answer(const struct dns_query *query, const struct in_addr *address, struct writer *answer)
{
    static const uint16_t record[] = {POINTER_TO_THE_QUESTION, TYPE_A,         CLASS_INTERNET, 0,
                                      TIME_TO_LIVE_SECONDS,    sizeof *address};
    unsigned flags = FLAG_RESPONSE | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE |
                     (query->flags & (FLAGS_OPCODE | FLAG_RECURSION_DESIRED));
    const uint16_t header[] = {
        query->id, (uint16_t)(flags | query->code), query->question.length > 0, address != NULL, 0, 0};

    write_numbers(answer, header, COUNT_OF(header));
    writer_slice(answer, query->question);
    if (address) {
        write_numbers(answer, record, COUNT_OF(record));
        writer_slice(answer, (struct slice){(const char *)address, sizeof *address});
    }
}
