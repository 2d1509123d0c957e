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
