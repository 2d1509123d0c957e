#include "kubernetes/manifest_writer.h"

#include "kubernetes/manifest_reader.h"

#include <string.h>
#include <yaml.h>

static bool emit_scalar(yaml_emitter_t *emitter, const char *text, yaml_scalar_style_t style)
{
    yaml_event_t event;

    return yaml_scalar_event_initialize(&event, NULL, NULL, unconst(text), -1, true, true, style) &&
           yaml_emitter_emit(emitter, &event);
}

/* Other readers also take dates and 1:30 for something else than text, so whatever begins like a number is
 * quoted. */
static bool emit_text(yaml_emitter_t *emitter, const char *text)
{
    json_t *meaning = manifest_reader_plain_value(text);
    bool needs_quotes =
        !json_is_string(meaning) || strchr(".0123456789<=", text[text[0] == '-' || text[0] == '+']);

    json_decref(meaning);
    return emit_scalar(emitter, text,
                       strchr(text, '\n') ? YAML_LITERAL_SCALAR_STYLE
                       : needs_quotes     ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                          : YAML_ANY_SCALAR_STYLE);
}

static bool emit_value(yaml_emitter_t *emitter, json_t *value);

static bool emit_mapping(yaml_emitter_t *emitter, json_t *object)
{
    yaml_event_t event;
    bool is_written =
        yaml_mapping_start_event_initialize(&event, NULL, NULL, true, YAML_BLOCK_MAPPING_STYLE) &&
        yaml_emitter_emit(emitter, &event);
    const char *key;
    json_t *value;

    json_object_foreach (object, key, value)
        is_written = is_written && emit_text(emitter, key) && emit_value(emitter, value);
    return is_written && yaml_mapping_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

static bool emit_sequence(yaml_emitter_t *emitter, const json_t *list)
{
    yaml_event_t event;
    bool is_written =
        yaml_sequence_start_event_initialize(&event, NULL, NULL, true, YAML_BLOCK_SEQUENCE_STYLE) &&
        yaml_emitter_emit(emitter, &event);

    for (size_t i = 0; is_written && i < json_array_size(list); i++)
        is_written = emit_value(emitter, json_array_get(list, i));
    return is_written && yaml_sequence_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

static bool emit_value(yaml_emitter_t *emitter, json_t *value)
{
    char text[64] = "";

    if (json_is_object(value))
        return emit_mapping(emitter, value);
    if (json_is_array(value))
        return emit_sequence(emitter, value);
    if (json_is_string(value))
        return emit_text(emitter, json_string_value(value));
    json_dumpb(value, text, sizeof text - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    return emit_scalar(emitter, text, YAML_PLAIN_SCALAR_STYLE);
}

bool manifest_writer_print(const json_t *documents, FILE *to)
{
    yaml_emitter_t emitter;
    yaml_event_t event;

    INVARIANT(yaml_emitter_initialize(&emitter));
    yaml_emitter_set_output_file(&emitter, to);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    bool is_written =
        yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) && yaml_emitter_emit(&emitter, &event);

    for (size_t i = 0; is_written && i < json_array_size(documents); i++)
        is_written = yaml_document_start_event_initialize(&event, NULL, NULL, NULL, false) &&
                     yaml_emitter_emit(&emitter, &event) &&
                     emit_value(&emitter, json_array_get(documents, i)) &&
                     yaml_document_end_event_initialize(&event, true) && yaml_emitter_emit(&emitter, &event);
    is_written =
        is_written && yaml_stream_end_event_initialize(&event) && yaml_emitter_emit(&emitter, &event);
    yaml_emitter_delete(&emitter);
    return is_written && fflush(to) == 0;
}
