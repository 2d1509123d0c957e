#include "base/spelling.h"

#include <string.h>

#define COMPARED_MAX 64

static size_t least(size_t one, size_t other)
{
    return one < other ? one : other;
}

/* Levenshtein's distance, one row at a time. */
size_t spelling_distance(struct slice typed, const char *word)
{
    struct slice right = slice_first(slice_of(word), COMPARED_MAX);
    size_t row[COMPARED_MAX + 1];

    typed = slice_first(typed, COMPARED_MAX);
    for (size_t j = 0; j <= right.length; j++)
        row[j] = j;
    for (size_t i = 0; i < typed.length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < right.length; j++) {
            size_t replaced = diagonal + (ascii_lower(typed.data[i]) != right.data[j]);
            diagonal = row[j + 1];
            row[j + 1] = least(replaced, least(row[j], row[j + 1]) + 1);
        }
    }
    return row[right.length];
}

/* Edits alone would take "allow" for "mode", and "ttl" for "ech". */
static size_t weighted_distance(struct slice typed, const char *word)
{
    size_t distance = spelling_distance(typed, word);
    bool is_related = slice_same_nocase(slice_first(typed, 3), slice_first(slice_of(word), 3)) ||
                      (typed.length >= 3 && memmem(word, strlen(word), typed.data, typed.length));

    return is_related || distance <= 2 ? distance : COMPARED_MAX + distance;
}

bool spelling_is_near(struct slice typed, const char *word)
{
    return weighted_distance(typed, word) < COMPARED_MAX;
}

const char *spelling_nearest(struct slice typed, const char *const *words)
{
    const char *nearest = words[0];

    for (size_t i = 1; words[i]; i++) {
        if (weighted_distance(typed, words[i]) < weighted_distance(typed, nearest))
            nearest = words[i];
    }
    return nearest;
}
