/* Text from a sandbox stays text. */
#include "base/json.h"
#include "base/writer.h"
#include "tests/unit/support.h"

#include <string.h>
#include <unistr.h>

/* clang-format off */
static const ucs4_t hidden[] = {
    0x7f, 0x85, 0x9b,                                                       /* controls */
    0x61c, 0x200e, 0x200f, 0x202a, 0x202d, 0x202e, 0x2066, 0x2069,          /* direction */
    0xad, 0x180e, 0x200b, 0x200c, 0x200d, 0x2060, 0x2064, 0xfeff, 0xfff9,   /* format */
    0x2028, 0x2029,                                                         /* separators */
    0x34f, 0x115f, 0x3164, 0xffa0, 0xfe0f, 0x1d173, 0xe0041, 0xe0100,       /* fillers, selectors, tags */
};
/* clang-format on */

static struct slice encoded(ucs4_t character, uint8_t bytes[4])
{
    return (struct slice){(const char *)bytes, (size_t)u8_uctomb(bytes, character, 4)};
}

TEST(hidden_characters_are_shown_as_their_bytes)
{
    for (size_t i = 0; i < COUNT_OF(hidden); i++) {
        uint8_t bytes[4];
        struct slice character = encoded(hidden[i], bytes);
        char texts[2][32] = {"", ""};
        struct writer written = WRITER_OVER(texts[0]);
        struct writer expected = WRITER_OVER(texts[1]);

        writer_printable(&written, character);
        for (size_t j = 0; j < character.length; j++)
            writer_format(&expected, "\\x%02x", bytes[j]);
        assert_string_equal(texts[0], texts[1]);
    }
}

TEST(hidden_characters_in_json_are_escaped_and_keep_their_value)
{
    for (size_t i = 0; i < COUNT_OF(hidden); i++) {
        uint8_t bytes[4];
        struct slice character = encoded(hidden[i], bytes);
        char text[32] = "";
        struct writer writer = WRITER_OVER(text);

        writer_char(&writer, '"');
        writer_printable_json(&writer, character);
        writer_char(&writer, '"');
        json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
        assert_true(value && slice_starts_with(slice_of(text), "\"\\u"));
        assert_true(slice_equals(character, json_string_value(value)));
        json_decref(value);
    }
}

TEST(ordinary_names_stay_readable)
{
    static const char *const names[] = {"Grüße.txt", "e\xcc\x81", "報告 書", "한글",
                                        "שלום",      "تقرير",     "हिन्दी",   "🙂"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char texts[2][32] = {"", ""};

        writer_printable(&WRITER_OVER(texts[0]), slice_of(names[i]));
        writer_printable_json(&WRITER_OVER(texts[1]), slice_of(names[i]));
        assert_string_equal(texts[0], names[i]);
        assert_string_equal(texts[1], names[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hidden_characters_are_shown_as_their_bytes),
        cmocka_unit_test(hidden_characters_in_json_are_escaped_and_keep_their_value),
        cmocka_unit_test(ordinary_names_stay_readable),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
