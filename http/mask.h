/*
 * Overwrites the secrets in a response with asterisks, however its bytes are split. No length changes.
 *
 * Bytes that could be the start of a secret are held back until the next ones tell. That must not delay a
 * message which merely ends in "s", so the first few bytes of a secret are never held back, and can go out
 * unmasked.
 */
#pragma once

#include "base/writer.h"

#define MASK_TEXT_MIN 6   /* a shorter one would be found in honest bodies */
#define MASK_UNHELD_MAX 4 /* and at most a quarter of the text; or else its public prefix */

/* All zeros masks nothing. */
struct mask {
    char *texts; /* each with a NUL after it */
    size_t texts_size;
    size_t longest;
    char *seam; /* the stream's latest bytes as they were, and room for as many again */
    size_t latest_count;
};

/* Only before the stream begins. False when memory runs out. */
MUST_USE bool mask_add(struct mask *mask, struct slice text);

/*
 * `fresh` is the stream's next bytes. `unsent` ends with a copy of them, and has before that all that was
 * held back. Masks them there, and returns how many bytes at its end must be held back now.
 */
size_t mask_stream(struct mask *mask, struct slice fresh, char *unsent, size_t unsent_length);

/* For bytes apart from the stream, such as a head. `copy` is a copy of `whole`. */
void mask_whole(const struct mask *mask, struct slice whole, char *copy);

/* The memory that it holds. */
size_t mask_size(const struct mask *mask);

/* Wipes it. */
void mask_free(struct mask *mask);
