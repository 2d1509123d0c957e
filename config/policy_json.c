#include "config/policy_json.h"

#include "config/block.h"
#include "config/scalar_types.h"

static json_t *write_block(const char *name, const struct policy *policy, bool with_defaults)
{
    struct block block = block_named(name);
    json_t *object = json_object();

    for (size_t i = 0; object && i < block.count; i++) {
        const struct key *key = block.keys[i];
        const void *value = (const char *)policy + key->offset;
        bool is_block = key->type == &type_block;

        if (!is_block && !with_defaults && !keys_counts(key, value))
            continue;
        json_t *member =
            is_block ? write_block(key->name, policy, with_defaults) : key->type->to_json(key, value);

        if (json_object_set_new(object, key->name, member) != 0) {
            json_decref(object);
            object = NULL;
        }
    }
    return object;
}

json_t *policy_json_write(const struct policy *policy)
{
    return write_block("network", policy, false);
}

json_t *policy_json_write_with_defaults(const struct policy *policy)
{
    return write_block("network", policy, true);
}

bool policy_json_read(json_t *block, struct policy *policy, struct error *error)
{
    struct config config = {.lookup = config_no_variables, .is_literal = true};
    struct document document = {0};
    bool is_valid = false;

    if (!json_is_object(block))
        return error_add(error, "the policy has no network block");
    keys_init_policy(policy);
    config.problems = calloc(1, sizeof *config.problems);
    if (config.problems && document_from_json(block, &document)) {
        block_read_key(&config, keys_find(NULL, "network"),
                       &(struct config_field){"network", .value = document.root},
                       &(struct configuration){policy});
        is_valid = config.problems->count == 0 ||
                   error_add(error, "the policy cannot be used: %s", config.problems->kept[0].text);
    } else {
        error_add(error, "out of memory");
    }
    if (!is_valid)
        keys_free_policy(policy);
    document_free(&document);
    free(config.problems);
    return is_valid;
}
