#include "sandbox/terminal/screen.h"

#include "init/protocol.h"

#include <stdio.h>

#define ESCAPE '\033'
#define CANCEL '\030'
#define SUBSTITUTE '\032'
#define KEYBOARD_DEPTH_MAX 16

/* The DEC private modes that would outlast a command, as xterm's manual of control sequences lists them. */
static const struct mode {
    unsigned number;
    bool is_usually_set;
    bool shows_drawing;
} modes[] = {
    {1},              /* cursor keys */
    {5},              /* reverse video */
    {6},              /* origin */
    {7, true},        /* wrapping */
    {25, true, true}, /* the cursor shows */
    {69},             /* side margins */
    {9, false, true}, /* from here on, the mouse */
    {1000, false, true},
    {1002, false, true},
    {1003, false, true},
    {1005},
    {1006},
    {1015},
    {1016},
    {1004, false, true}, /* reports of focus */
    {2004, false, true}, /* bracketed paste */
    {2026},              /* synchronized output */
    {2031},              /* reports of the colour scheme */
    {2048},              /* reports of size */
};

enum {
    KEYPAD,
    OTHER_KEYS,
    REGION,
    CURSOR_SHAPE,
    INSERTING,
    CHARACTER_SET,
    SHIFT,
    SETTING_COUNT
};

_Static_assert(SETTING_COUNT == COUNT_OF(((struct screen *)NULL)->settings), "one for each");

/* Setting the region moves the cursor, so that is saved around it. */
static const char *const undoing[SETTING_COUNT] = {
    [KEYPAD] = "\033>",
    [OTHER_KEYS] = "\033[>4m",
    [REGION] = "\0337\033[r\0338",
    [CURSOR_SHAPE] = "\033[0 q",
    [INSERTING] = "\033[4l",
    [CHARACTER_SET] = "\033(B",
    [SHIFT] = "\017",
};

static struct slice sequence_of(const struct screen *screen)
{
    return (struct slice){screen->sequence, screen->sequence_length};
}

static void record(struct screen *screen, struct slice bytes)
{
    if (screen->alternate_mode)
        writer_slice(&screen->record, bytes);
}

static void restart_record(struct screen *screen)
{
    screen->record.length = 0;
    screen->record.failed = false;
    record(screen, slice_of(screen->settings[REGION].sequence));
    record(screen, slice_of(screen->attributes));
}

static void note_setting(struct screen *screen, int which, bool is_unusual)
{
    char *kept = screen->settings[which].sequence;
    size_t length = is_unusual && screen->sequence_length < sizeof screen->settings[0].sequence
                        ? screen->sequence_length
                        : 0;

    memcpy(kept, screen->sequence, length);
    kept[length] = '\0';
}

static unsigned take_number(struct slice *parameters)
{
    uint64_t number;

    return slice_to_number(slice_cut(parameters, ';'), UINT16_MAX, &number) ? (unsigned)number : 0;
}

static void set_mode(struct screen *screen, unsigned number, bool is_set)
{
    if (number == 47 || number == 1047 || number == 1049) {
        screen->alternate_mode = is_set ? number : 0;
        screen->has_left_a_prompt |= !is_set;
        restart_record(screen);
    }
    screen->has_left_a_prompt |= number == 2004 && !is_set;
    if (screen->alternate_mode && (number == 6 || number == 7 || number == 69))
        writer_format(&screen->record, "\033[?%u%c", number, is_set ? 'h' : 'l');
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (modes[i].number == number)
            screen->changed_modes =
                (screen->changed_modes & ~(1U << i)) | (unsigned)(is_set != modes[i].is_usually_set) << i;
    }
}

static void set_keyboard(struct screen *screen, char prefix, unsigned number)
{
    unsigned *depth = &screen->keyboard[screen->alternate_mode != 0].depth;
    unsigned *flags = &screen->keyboard[screen->alternate_mode != 0].flags;
    unsigned popped = number > 0 ? number : 1;

    if (prefix == '<')
        *depth -= popped < *depth ? popped : *depth;
    else if (prefix == '>' && *depth < KEYBOARD_DEPTH_MAX)
        ++*depth;
    *flags = prefix != '<' ? number : *depth > 0 ? *flags : 0;
}

static void set_attributes(struct screen *screen, struct slice parameters)
{
    struct slice rest = parameters;
    bool resets = slice_span(slice_cut(&rest, ';'), "0") == slice_span_until(parameters, ";");
    char *kept = screen->attributes;

    if (resets)
        kept[0] = '\0';
    if (resets && rest.length == 0)
        return;
    while (strlen(kept) + screen->sequence_length >= sizeof screen->attributes) {
        const char *second = strchrnul(kept + 1, ESCAPE);

        memmove(kept, second, strlen(second) + 1);
    }
    *(char *)mempcpy(kept + strlen(kept), screen->sequence, screen->sequence_length) = '\0';
}

static void take_private_control(struct screen *screen, char prefix, struct slice parameters, char final)
{
    if (prefix == '?' && (final == 'h' || final == 'l')) {
        while (parameters.length > 0)
            set_mode(screen, take_number(&parameters), final == 'h');
    } else if (prefix != '?' && final == 'u') {
        set_keyboard(screen, prefix, take_number(&parameters));
    } else if (prefix == '>' && final == 'm' && take_number(&parameters) == 4) {
        note_setting(screen, OTHER_KEYS, take_number(&parameters) > 0);
    }
}

static void take_control(struct screen *screen, char final)
{
    struct slice parameters = slice_after(slice_first(sequence_of(screen), screen->sequence_length - 1), 2);

    if (slice_span(parameters, "<=>?") > 0) {
        take_private_control(screen, parameters.data[0], slice_after(parameters, 1), final);
        return;
    }
    if (final == 'q' && slice_has(parameters, ' '))
        note_setting(screen, CURSOR_SHAPE, slice_span(parameters, "0 ") < parameters.length);
    if (slice_span(parameters, "0123456789;:") < parameters.length)
        return;
    if (strchr("@ABCDEFGHIJKLMPSTXZ`abdefghlmrsu", final))
        record(screen, sequence_of(screen));
    screen->has_moved_cursor |= strchr("ABEFGHLMSTdf", final) != NULL;
    if (final == 'm')
        set_attributes(screen, parameters);
    else if (final == 'r')
        note_setting(screen, REGION, parameters.length > 0);
    else if ((final == 'h' || final == 'l') && slice_equals(parameters, "4"))
        note_setting(screen, INSERTING, final == 'h');
    else if (final == 'J' && slice_equals(parameters, "2"))
        restart_record(screen);
}

static void take_escape(struct screen *screen, char final)
{
    bool is_plain = screen->sequence_length == 2;

    if (is_plain && final == 'c')
        *screen = (struct screen){.record = {screen->record.data, screen->record.capacity}};
    else if (is_plain && (final == '=' || final == '>'))
        note_setting(screen, KEYPAD, final == '=');
    else if (screen->sequence[1] == '(')
        note_setting(screen, CHARACTER_SET, final != 'B');
    if (is_plain ? strchr("78DEHM", final) != NULL : strchr("()#", screen->sequence[1]) != NULL)
        record(screen, sequence_of(screen));
}

static void take_string(struct screen *screen)
{
    struct slice text = sequence_of(screen);

    screen->has_set_title |= slice_starts_with(text, "\033]0;") || slice_starts_with(text, "\033]2;");
    screen->has_stopped |= slice_equals(text, "\033]" INIT_STOPPED_TEXT);
    screen->state = SCREEN_TEXT;
}

static void take_text(struct screen *screen, char byte)
{
    uint8_t value = (uint8_t)byte;

    if (value >= 0xc0)
        screen->utf8_left = value >= 0xf0 ? 3 : value >= 0xe0 ? 2 : 1;
    else
        screen->utf8_left = value >= 0x80 && screen->utf8_left > 0 ? screen->utf8_left - 1 : 0;
    if (value >= ' ') {
        screen->has_moved_cursor |= screen->has_returned;
        screen->is_in_a_line = true;
    } else if (byte == '\r' || byte == '\n') {
        screen->has_returned = byte == '\r' && (screen->is_in_a_line || screen->has_returned);
        screen->is_in_a_line &= byte == '\r';
    } else if (byte == '\016' || byte == '\017') {
        screen->settings[SHIFT].sequence[0] = (char)(byte == '\016' ? byte : '\0');
    }
    if (byte != '\a' && byte != '\005')
        record(screen, (struct slice){&byte, 1});
}

/* One that is too long for any real program is cut, and then has no effect. */
static bool keep(struct screen *screen, char byte)
{
    if (screen->sequence_length == sizeof screen->sequence)
        return false;
    screen->sequence[screen->sequence_length++] = byte;
    return true;
}

static void take_in_sequence(struct screen *screen, char byte)
{
    bool is_whole = keep(screen, byte);
    bool is_second = screen->state == SCREEN_ESCAPE && screen->sequence_length == 2;

    if (is_second && strchr("[]PX^_", byte)) {
        screen->state = byte == '[' ? SCREEN_CONTROL : SCREEN_STRING;
    } else if ((uint8_t)byte >= (screen->state == SCREEN_CONTROL ? '@' : '0')) {
        bool is_control = screen->state == SCREEN_CONTROL;

        screen->state = SCREEN_TEXT;
        if (is_whole)
            (is_control ? take_control : take_escape)(screen, byte);
    }
}

/* The states are those of DEC's parser. */
static void take_byte(struct screen *screen, char byte)
{
    if (screen->state == SCREEN_STRING_ESCAPE) {
        take_string(screen);
        if (byte == '\\')
            return;
        take_byte(screen, ESCAPE);
    }
    if (byte == CANCEL || byte == SUBSTITUTE) {
        screen->state = SCREEN_TEXT;
    } else if (screen->state == SCREEN_STRING) {
        if (byte == '\a' && screen->sequence[1] == ']')
            take_string(screen);
        else if (byte == ESCAPE)
            screen->state = SCREEN_STRING_ESCAPE;
        else
            keep(screen, byte);
    } else if (byte == ESCAPE) {
        screen->state = SCREEN_ESCAPE;
        screen->sequence_length = 0;
        screen->utf8_left = 0;
        keep(screen, byte);
    } else if (screen->state == SCREEN_TEXT || (uint8_t)byte < ' ') {
        take_text(screen, byte);
    } else {
        take_in_sequence(screen, byte);
    }
}

void screen_feed(struct screen *screen, struct slice bytes)
{
    for (size_t i = 0; i < bytes.length; i++)
        take_byte(screen, bytes.data[i]);
}

bool screen_is_between_sequences(const struct screen *screen)
{
    return screen->state == SCREEN_TEXT && screen->utf8_left == 0;
}

bool screen_has_drawing_mode(const struct screen *screen)
{
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (modes[i].shows_drawing && screen->changed_modes & 1U << i)
            return true;
    }
    return screen->alternate_mode || screen->keyboard[0].flags || screen->settings[REGION].sequence[0];
}

static void write_modes(const struct screen *screen, bool as_usual, struct writer *output)
{
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (screen->changed_modes & 1U << i)
            writer_format(output, "\033[?%u%c", modes[i].number,
                          modes[i].is_usually_set == as_usual ? 'h' : 'l');
    }
}

static void undo_keyboard(const struct screen *screen, bool of_alternate, struct writer *output)
{
    if (screen->keyboard[of_alternate].depth > 0)
        writer_format(output, "\033[<%uu", screen->keyboard[of_alternate].depth);
    else if (screen->keyboard[of_alternate].flags)
        writer_text(output, "\033[=0u");
}

void screen_write_undoing(const struct screen *screen, struct writer *output)
{
    if (!screen_is_between_sequences(screen))
        writer_text(output, "\030\033\\");
    write_modes(screen, true, output);
    for (int i = 0; i < SETTING_COUNT; i++)
        writer_text(output, screen->settings[i].sequence[0] ? undoing[i] : "");
    undo_keyboard(screen, screen->alternate_mode != 0, output);
    writer_text(output, screen->attributes[0] ? "\033[m" : "");
}

void screen_write_redoing(const struct screen *screen, struct writer *output)
{
    unsigned depth = screen->keyboard[screen->alternate_mode != 0].depth;
    unsigned flags = screen->keyboard[screen->alternate_mode != 0].flags;

    write_modes(screen, false, output);
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (screen->settings[i].sequence[0])
            writer_format(output, i == REGION ? "\0337%s\0338" : "%s", screen->settings[i].sequence);
    }
    for (unsigned i = 0; i < depth; i++)
        writer_format(output, "\033[>%uu", flags);
    if (depth == 0 && flags)
        writer_format(output, "\033[=%uu", flags);
    writer_text(output, screen->attributes);
    if (screen->state == SCREEN_ESCAPE || screen->state == SCREEN_CONTROL || screen->state == SCREEN_STRING)
        writer_slice(output, sequence_of(screen));
}

void screen_write_leaving(const struct screen *screen, struct writer *output)
{
    screen_write_undoing(screen, output);
    if (screen->alternate_mode) {
        writer_format(output, "\033[?%ul", screen->alternate_mode);
        undo_keyboard(screen, false, output);
    }
}
