#include "policy/request_path.h"

static struct refusal ambiguous(const char *detail)
{
    return refusal_of(REASON_AMBIGUOUS_PATH, detail);
}

struct slice request_path_without_query(struct slice target)
{
    return slice_cut(&target, '?');
}

static int hex_value(char digit)
{
    char lower = ascii_lower(digit);

    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* The byte of the escape at this index, or -1 if there is none. */
static int escape_at(struct slice text, size_t index)
{
    if (text.data[index] != '%' || index + 2 >= text.length)
        return -1;

    int high = hex_value(text.data[index + 1]);
    int low = hex_value(text.data[index + 2]);
    return high < 0 || low < 0 ? -1 : 16 * high + low;
}

unsigned request_path_open_questions(struct slice path)
{
    unsigned questions = 0;

    for (size_t i = 0; i < path.length; i++) {
        int escaped = escape_at(path, i);

        if (escaped == '/')
            questions |= READING_SPLITS_ESCAPED_SLASH;
        else if (escaped == ';' || path.data[i] == ';')
            questions |= READING_DROPS_PARAMETERS;
        else if (escaped == '?' || escaped == '#')
            questions |= READING_DECODES_TWICE;
        else if (escaped == '%')
            return READING_COUNT - 1;
    }
    return questions;
}

static struct refusal check_spelling(struct slice path)
{
    if (path.length > REQUEST_PATH_MAX)
        return ambiguous("the path is longer than 8 KiB, and a server may cut it short");
    if (!slice_starts_with(path, "/") && !slice_equals(path, "*"))
        return ambiguous("the path does not start with a slash");
    for (size_t i = 0; i < path.length; i++) {
        if (path.data[i] == '%' && escape_at(path, i) < 0)
            return ambiguous("the path has a % that is no percent escape");
        if (path.data[i] == '#' || path.data[i] == '?' || path.data[i] == ' ')
            return ambiguous("the path has a character that must be percent-encoded");
        if (i > 0 && path.data[i] == '/' && path.data[i - 1] == '/')
            return ambiguous("the path has a doubled slash");
    }
    return NO_REFUSAL;
}

/* What a proxy that decodes would send on. */
static struct slice decode_for_next_server(struct slice path, char *into)
{
    size_t length = 0;

    for (size_t i = 0; i < path.length; i++) {
        int escaped = escape_at(path, i);

        if (escaped == '?' || escaped == '#')
            break;
        into[length++] = (char)(escaped < 0 ? path.data[i] : escaped);
        i += escaped < 0 ? 0 : 2;
    }
    return (struct slice){into, length};
}

/* UTF-8 that spells ASCII at length, which lax decoders take for a dot or a slash. */
static bool is_overlong(uint8_t previous, uint8_t byte)
{
    return byte == 0xc0 || byte == 0xc1 || (byte == 0x80 && (previous == 0xe0 || previous == 0xf0));
}

static struct refusal decode(struct slice path, unsigned reading, struct path_segments *segments)
{
    bool is_in_parameters = false;
    uint8_t previous = 0;

    segments->length = 0;
    for (size_t i = 1; i < path.length; i++) {
        int escaped = escape_at(path, i);
        uint8_t byte = (uint8_t)(escaped < 0 ? path.data[i] : escaped);
        bool ends_segment = byte == '/' && (escaped < 0 || (reading & READING_SPLITS_ESCAPED_SLASH));

        if (byte == '\\')
            return ambiguous("the path has a backslash, which some servers take for a slash");
        if (byte < ' ' || byte == 0x7f || is_overlong(previous, byte))
            return ambiguous("the path has a control character, or overlong UTF-8");
        is_in_parameters =
            !ends_segment && (is_in_parameters || (byte == ';' && (reading & READING_DROPS_PARAMETERS)));
        if (!is_in_parameters)
            segments->bytes[segments->length++] = (char)(ends_segment ? '\0' : byte);
        previous = byte;
        i += escaped < 0 ? 0 : 2;
    }
    segments->bytes[segments->length++] = '\0';
    return NO_REFUSAL;
}

struct refusal request_path_read(struct slice path, unsigned reading, struct path_segments *segments)
{
    char decoded[REQUEST_PATH_MAX];
    struct refusal refusal = check_spelling(path);

    if (!refusal.reason)
        refusal = decode(reading & READING_DECODES_TWICE ? decode_for_next_server(path, decoded) : path,
                         reading, segments);
    if (refusal.reason)
        return refusal;

    for (struct slice rest = {segments->bytes, segments->length}; rest.length > 0;) {
        struct slice segment = slice_trim(slice_cut(&rest, '\0')); /* as Windows does */

        if (slice_equals(segment, ".") || slice_equals(segment, ".."))
            return ambiguous("the path has a dot segment");
    }
    return NO_REFUSAL;
}
