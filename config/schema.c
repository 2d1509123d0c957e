#include "config/schema.h"

#include "config/block.h"
#include "config/scalar_types.h"

static json_t *parse(const char *text)
{
    char *json = arena_string(text);

    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(json, 0, NULL);

    INVARIANT(value != NULL);
    return value;
}

static json_t *list_of(const char *const *words)
{
    struct string_list list = {0};

    string_list_add_all(&list, words);
    return json_from_strings(list);
}

static json_t *properties_of(const char *block_name);

static json_t *schema_of(const struct key *key)
{
    json_t *schema = json_pack("{ss}", "description", key->help);

    json_object_update_new(schema, parse(key->type->schema));
    if (key->type == &type_block)
        json_object_set_new(schema, "properties", properties_of(key->name));
    if (key->words) {
        json_t *one_value = key->type->is_list ? json_object_get(schema, "items") : schema;

        json_array_insert_new(json_object_get(one_value, "anyOf"), 0,
                              json_pack("{so}", "enum", list_of(key->words)));
    }
    if (key->minimum > 0 || key->maximum > 0)
        json_object_set_new(schema, "minimum", json_integer((json_int_t)key->minimum));
    if (key->maximum > 0)
        json_object_set_new(schema, "maximum", json_integer((json_int_t)key->maximum));
    if (key->initial > 0) {
        uint64_t initial;

        scalar_set(key, &initial, key->initial);
        json_object_set_new(schema, "default", key->type->to_json(key, &initial));
    }
    return schema;
}

static json_t *properties_of(const char *block_name)
{
    struct block block = block_named(block_name);
    json_t *properties = json_object();

    for (size_t i = 0; i < block.count; i++)
        json_object_set_new(properties, block.names[i], schema_of(block.keys[i]));
    return properties;
}

/* A file with a `sandbox` block is DeerFlow's, and has keys of its own. */
json_t *schema_make(void)
{
    struct block top = block_named(NULL);
    json_t *schema = parse("{'$schema': 'http://json-schema.org/draft-07/schema#',"
                           " 'title': 'The policy file of Postern',"
                           " 'description': 'For editors. Only `postern check` finds every mistake.',"
                           " 'allOf': [{'$ref': '#/definitions/settings'}],"
                           " 'properties': {'sandbox': {'description': 'the same keys, as DeerFlow has them',"
                           "                            'allOf': [{'$ref': '#/definitions/settings'}]}},"
                           " 'if': {'not': {'required': ['sandbox']}}}");

    json_object_set_new(schema, "then",
                        json_pack("{s{s[{so} {ss}]}}", "propertyNames", "anyOf", "enum", list_of(top.names),
                                  "pattern", "^(x-|[._])"));
    json_object_set_new(
        schema, "definitions",
        json_pack("{s{s[ss] so}}", "settings", "type", "object", "null", "properties", properties_of(NULL)));
    return schema;
}
