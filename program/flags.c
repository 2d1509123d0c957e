#include "program/flags.h"

#include "base/spelling.h"
#include "config/config.h"
#include "program/message.h"

#include <getopt.h>
#include <stdio.h>

#define FLAGS_MAX 112

/* What getopt_long returns, given the leading "-:". A flag from the table gives FIRST_FLAG and up. */
enum {
    OPERAND = 1,
    MISSING_VALUE = ':',
    HELP = 'h',
    VERSION = 256,
    FIRST_FLAG
};

struct tables {
    struct option options[FLAGS_MAX + 3];
    const char *names[FLAGS_MAX + 3];
};

static void fill_tables(const struct flag *flags, struct tables *tables)
{
    *tables = (struct tables){
        .options = {{"help", no_argument, NULL, HELP}, {"version", no_argument, NULL, VERSION}},
        .names = {"help", "version"},
    };
    for (int i = 0; flags[i].name; i++) {
        INVARIANT(i < FLAGS_MAX);
        int takes = flags[i].is_set || flags[i].stands_for ? no_argument : required_argument;
        tables->options[i + 2] = (struct option){flags[i].name, takes, NULL, FIRST_FLAG + i};
        tables->names[i + 2] = flags[i].name;
    }
}

static bool append(struct string_list *list, const char *item)
{
    if (list)
        STRING_LIST_ADD(list, item);
    else
        message("unexpected argument \"%s\": see %s --help", item, message_program());
    return list != NULL;
}

static bool store(const struct flag *flag, const char *value)
{
    if (flag->value ? *flag->value != NULL : flag->is_single && flag->list->count > 0) {
        message("--%s is given twice: keep one", flag->name);
        return false;
    }
    if (flag->is_path)
        value = config_path(&(struct config){.lookup = config_own_variable}, slice_of(value));
    if (flag->list)
        STRING_LIST_ADD(flag->list, flag->stands_for ? flag->stands_for : value);
    else if (flag->value)
        *flag->value = value;
    else
        *flag->is_set = true;
    return true;
}

static void refuse_unknown(const char *argument, const struct tables *tables)
{
    struct slice rest = slice_after(slice_of(argument), slice_span(slice_of(argument), "-"));
    struct slice name = slice_cut(&rest, '=');
    const char *nearest = spelling_nearest(name, tables->names);

    if (spelling_is_near(name, nearest))
        message("unknown flag %s: did you mean --%s? See %s --help", argument, nearest, message_program());
    else
        message("unknown flag %s: see %s --help", argument, message_program());
}

enum flags_result flags_parse(int argc, char **argv, const struct flag *flags, const char *help,
                              struct string_list *operands)
{
    struct tables tables;
    bool is_right = true;

    fill_tables(flags, &tables);
    while (is_right) {
        const char *argument = argv[optind];
        int code = getopt_long(argc, argv, "-:h", tables.options, NULL);

        if (code == -1)
            break;
        if (code == HELP) {
            printf("Usage: %s %s", message_program(), help);
            return FLAGS_ANSWERED;
        }
        if (code == VERSION) {
            flags_print_version();
            return FLAGS_ANSWERED;
        }
        if (code == OPERAND || code >= FIRST_FLAG) {
            is_right = code == OPERAND ? append(operands, optarg) : store(&flags[code - FIRST_FLAG], optarg);
            continue;
        }
        if (code == MISSING_VALUE)
            message("%s needs a value: see %s --help", argument, message_program());
        else
            refuse_unknown(argument, &tables);
        return FLAGS_WRONG;
    }
    for (; is_right && optind < argc; optind++) /* after "--" */
        is_right = append(operands, argv[optind]);
    return is_right ? FLAGS_RUN : FLAGS_WRONG;
}

int flags_exit_status(enum flags_result result)
{
    return result == FLAGS_ANSWERED ? EXIT_SUCCESS : EXIT_USAGE;
}

void flags_print_version(void)
{
    struct slice program = slice_of(message_program());

    printf("%.*s %s\n", SLICE_ARGS(slice_first(program, slice_span_until(program, " "))), POSTERN_VERSION);
}
