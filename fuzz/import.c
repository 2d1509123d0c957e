/* Another tool's file. A second part is the role. */
#include "config/import/import.h"
#include "config/policy_file.h"
#include "fuzz/target.h"

/* Escapes, other encodings and names outside ASCII let a source spell a name in other bytes. */
static bool spells_names_plainly(struct slice source)
{
    for (size_t i = 0; i < source.length; i++) {
        if ((uint8_t)source.data[i] > '~' || source.data[i] == '\\' || source.data[i] == '\0')
            return false;
    }
    return true;
}

static void check_policy(struct slice source, const char *text)
{
    static struct problems problems;
    static struct problems warnings;
    char *lower = arena_copy(source);
    struct policy policy;

    keys_init_policy(&policy);
    HOLDS(policy_file_parse(slice_of(text),
                            &(struct config){&problems, config_no_variables, .warnings = &warnings},
                            &(struct configuration){&policy}));
    HOLDS(warnings.count == 0 && policy.mode == POLICY_ALLOWLIST && policy.enforces &&
          !policy_prompts(&policy));
    for (char *byte = lower; *byte; byte++)
        *byte = ascii_lower(*byte);
    for (size_t i = 0; i < policy.allow.count && spells_names_plainly(source); i++) {
        const char *rule = policy.allow.entries[i]->text;

        HOLDS(strstr(lower, rule[0] == '*' ? rule + 1 : rule) != NULL);
    }
    for (size_t i = 0; i < policy.services.count; i++)
        HOLDS(policy.services.items[i].range_count == 0);
    keys_free_policy(&policy);
}

void target_run(struct slice input)
{
    struct arena_mark mark = arena_mark();
    struct slice source = target_take_part(&input);
    struct error error = {0};
    char *text = import_convert(source, "source", input.length > 0 ? arena_copy(input) : NULL, &error);

    HOLDS((text != NULL) != error_is_set(&error));
    if (text)
        check_policy(source, text);
    free(text);
    error_clear(&error);
    arena_release(mark);
}
