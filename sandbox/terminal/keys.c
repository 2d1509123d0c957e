#include "sandbox/terminal/keys.h"

#define MODIFIER_CONTROL 4
#define MODIFIERS_OF_LOCKS (64 | 128)
#define EVENT_RELEASE "3"

static bool is_number(struct slice text, uint64_t wanted)
{
    uint64_t number;

    return slice_to_number(text, UINT32_MAX, &number) && number == wanted;
}

/* MODIFIERS[:EVENT], where the first is one more than its bits. */
static bool is_control_alone(struct slice field)
{
    uint64_t modifiers;

    return slice_to_number(slice_cut(&field, ':'), UINT16_MAX, &modifiers) &&
           ((modifiers - 1) & ~(uint64_t)MODIFIERS_OF_LOCKS) == MODIFIER_CONTROL &&
           !slice_equals(field, EVENT_RELEASE);
}

bool keys_is_control(struct slice bytes, char key)
{
    if (bytes.length == 1)
        return bytes.data[0] == (key & 0x1f);
    if (!slice_starts_with(bytes, "\033["))
        return false;
    char final = bytes.data[bytes.length - 1];
    struct slice rest = slice_after(slice_first(bytes, bytes.length - 1), 2);
    struct slice first = slice_cut(&rest, ';');
    struct slice modifiers = slice_cut(&rest, ';');

    if (final == '~') /* xterm's modifyOtherKeys */
        return is_number(first, 27) && is_control_alone(modifiers) && is_number(rest, (uint8_t)key);
    /* kitty's protocol */
    return final == 'u' && rest.length == 0 && is_number(slice_cut(&first, ':'), (uint8_t)key) &&
           slice_span(first, "0123456789:") == first.length && is_control_alone(modifiers);
}
