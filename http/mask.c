#include "http/mask.h"

#include "base/wipe.h"
#include "policy/secret.h"

#include <stdlib.h>

static size_t least(size_t one, size_t other)
{
    return one < other ? one : other;
}

static struct slice last_bytes(struct slice bytes, size_t count)
{
    return slice_after(bytes, bytes.length - least(count, bytes.length));
}

size_t mask_size(const struct mask *mask)
{
    return mask->texts_size + 2 * mask->longest;
}

bool mask_add(struct mask *mask, struct slice text)
{
    struct mask grown = {.texts_size = mask->texts_size + text.length + 1,
                         .longest = text.length > mask->longest ? text.length : mask->longest};

    if (text.length < MASK_TEXT_MIN)
        return true;
    grown.texts = calloc(1, mask_size(&grown));
    if (!grown.texts)
        return false;
    grown.seam = grown.texts + grown.texts_size;
    memcpy(grown.texts, text.data, text.length);
    if (mask->texts)
        memcpy(grown.texts + text.length + 1, mask->texts, mask->texts_size);
    mask_free(mask);
    *mask = grown;
    return true;
}

/* The copy of `bytes` ends at `copy_end`. Only its last `writable` bytes are still there. */
static void blot(const struct mask *mask, struct slice bytes, char *copy_end, size_t writable)
{
    for (struct slice texts = {mask->texts, mask->texts_size}; texts.length > 0;) {
        struct slice text = slice_cut(&texts, '\0');
        struct slice rest = bytes;

        for (const char *found; (found = memmem(rest.data, rest.length, text.data, text.length));) {
            size_t from_end = rest.length - (size_t)(found - rest.data);
            size_t start = least(from_end, writable);
            size_t after = from_end - text.length;

            if (start > after)
                memset(copy_end - start, '*', start - after);
            rest = last_bytes(rest, from_end - 1); /* the next one may overlap it */
        }
    }
}

void mask_whole(const struct mask *mask, struct slice whole, char *copy)
{
    blot(mask, whole, copy + whole.length, whole.length);
}

static size_t count_held_back(const struct mask *mask)
{
    struct slice latest = {mask->seam, mask->latest_count};
    size_t most = 0;

    for (struct slice texts = {mask->texts, mask->texts_size}; texts.length > 0;) {
        struct slice text = slice_cut(&texts, '\0');
        size_t unheld = least(MASK_UNHELD_MAX, text.length / 4);
        size_t public_length = secret_public_prefix(text).length;

        unheld = public_length > unheld ? public_length : unheld;

        for (size_t count = least(latest.length, text.length - 1); count > unheld && count > most; count--) {
            const char *start = latest.data + latest.length - count;

            if (start[0] == text.data[0] && memcmp(start, text.data, count) == 0)
                most = count;
        }
    }
    return most;
}

size_t mask_stream(struct mask *mask, struct slice fresh, char *unsent, size_t unsent_length)
{
    if (!mask->texts)
        return 0;

    struct slice first = slice_first(fresh, mask->longest);
    struct slice seam = {mask->seam, mask->latest_count + first.length};
    size_t unsent_through_seam = unsent_length - (fresh.length - first.length);

    memcpy(mask->seam + mask->latest_count, first.data, first.length);
    blot(mask, seam, unsent + unsent_through_seam, unsent_through_seam);
    if (fresh.length > first.length)
        blot(mask, fresh, unsent + unsent_length, fresh.length);

    struct slice latest = last_bytes(fresh.length > first.length ? fresh : seam, mask->longest);
    memmove(mask->seam, latest.data, latest.length);
    mask->latest_count = latest.length;
    return least(count_held_back(mask), unsent_length);
}

void mask_free(struct mask *mask)
{
    wipe_free(mask->texts);
    *mask = (struct mask){0};
}
