/* A YAML document as a tree, built under limits that libyaml does not have. */
#pragma once

#include "policy/problems.h"

#include <jansson.h>

#define DOCUMENT_SIZE_MAX (8 * MIB)
#define DOCUMENT_DEPTH_MAX 64
#define DOCUMENT_NODES_MAX 1000000

enum node_kind {
    NODE_NULL,
    NODE_SCALAR,
    NODE_SEQUENCE,
    NODE_MAPPING,
};

/* An alias is a node of its own, in its own place, that shares its anchor's text and children. */
struct node {
    enum node_kind kind;
    bool is_referred_to;  /* by an alias */
    bool holds_anchor;    /* it defines one, or something within it does */
    bool has_foreign_tag; /* such as !include, which changes the meaning in ways that we cannot know */
    struct place place;
    struct slice text;    /* terminated, but may hold NULs */
    struct node *first;   /* a sequence's items, or a mapping's keys and values in turn */
    struct node *next;    /* the parent's next child */
    struct node *earlier; /* every node of the document, for freeing */
};

struct document {
    const struct node *root; /* NULL if there is no content */
    struct node *latest;
};

/*
 * Always gives a document to free. After a syntax error the tree ends there, perhaps right after a key, so
 * that the mistakes before it can be reported too. `problems` must be empty.
 */
void document_parse(struct slice bytes, struct document *document, struct problems *problems);
/* The same tree for a JSON value, which must outlive it. False when memory runs out. */
MUST_USE bool document_from_json(json_t *value, struct document *document);

void document_free(struct document *document);
