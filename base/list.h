/* A circular, doubly linked list whose links live inside its items. The list's head is a link too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* An item's link is all zeros while it is in no list. A head needs list_init. */
struct link {
    struct link *previous;
    struct link *next;
};

#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline void list_init(struct link *head)
{
    head->previous = head->next = head;
}

static inline bool list_is_empty(const struct link *head)
{
    return head->next == head;
}

static inline bool list_is_linked(const struct link *item)
{
    return item->next != NULL;
}

static inline void list_append(struct link *head, struct link *item)
{
    *item = (struct link){head->previous, head};
    head->previous->next = item;
    head->previous = item;
}

/* Does nothing if the item is in no list. */
static inline void list_remove(struct link *item)
{
    if (!list_is_linked(item))
        return;
    item->previous->next = item->next;
    item->next->previous = item->previous;
    *item = (struct link){0};
}

/* Removes and returns the first item, or NULL. */
static inline struct link *list_pop(struct link *head)
{
    struct link *first = head->next;

    if (first == head)
        return NULL;
    head->next = first->next;
    first->next->previous = head;
    *first = (struct link){0};
    return first;
}
