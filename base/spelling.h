/* Finds the word that a misspelt one was meant to be. Word lists end with NULL. */
#pragma once

#include "base/slice.h"

/* The number of edits between the two, ignoring case. Only the first 64 bytes of each count. */
size_t spelling_distance(struct slice typed, const char *word);

bool spelling_is_near(struct slice typed, const char *word);

/* The nearest word, however far; words that start alike, or contain it, come first. */
const char *spelling_nearest(struct slice typed, const char *const *words);
