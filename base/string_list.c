#include "base/string_list.h"

void string_list_add_all(struct string_list *list, const char *const *more)
{
    for (; more && *more; more++) {
        list->items = arena_grow(list->items, list->count, sizeof *list->items);
        list->items[list->count++] = *more;
    }
}

bool string_list_has(struct string_list list, const char *text)
{
    for (size_t i = 0; i < list.count; i++) {
        if (strcmp(list.items[i], text) == 0)
            return true;
    }
    return false;
}

static int compare_strings(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

struct string_list string_list_sorted(struct string_list list)
{
    struct string_list copy = {0};

    string_list_add_all(&copy, list.items);
    if (copy.count > 0)
        qsort(copy.items, copy.count, sizeof *copy.items, compare_strings);
    return copy;
}

const char *string_list_value(struct string_list entries, const char *name)
{
    size_t length = strlen(name);

    for (size_t i = entries.count; i-- > 0;) {
        if (strncmp(entries.items[i], name, length) == 0 && entries.items[i][length] == '=')
            return entries.items[i] + length + 1;
    }
    return NULL;
}

struct string_list string_list_last_values(struct string_list entries)
{
    struct string_list last = {0};

    for (size_t i = 0; i < entries.count; i++) {
        size_t prefix_length = strcspn(entries.items[i], "=") + 1;
        size_t later = i + 1;

        while (later < entries.count && strncmp(entries.items[later], entries.items[i], prefix_length) != 0)
            later++;
        if (later == entries.count)
            STRING_LIST_ADD(&last, entries.items[i]);
    }
    return last;
}

char *string_list_join(struct string_list list, const char *separator)
{
    size_t size = 1;

    for (size_t i = 0; i < list.count; i++)
        size += strlen(list.items[i]) + strlen(separator);
    char *text = arena_alloc(size);
    char *end = text;

    for (size_t i = 0; i < list.count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? separator : ""), list.items[i]);
    return text;
}

void string_list_add_once(struct string_list *list, const char *text)
{
    if (!string_list_has(*list, text))
        STRING_LIST_ADD(list, text);
}
