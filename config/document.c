#include "config/document.h"

#include "config/syntax_error.h"

#include <search.h>
#include <string.h>
#include <yaml.h>

/* Stands in for the "*" of unquoted wildcards on the second reading: see document_parse. */
#define STAR_STAND_IN '^'

struct anchor {
    const char *name; /* stored right after this struct */
    struct node *node;
};

struct builder {
    yaml_parser_t parser;
    struct slice bytes;
    struct document *document;
    struct problems *problems;
    void *anchors; /* a tsearch tree */
    size_t node_count;
    bool has_stand_ins;
    bool met_unquoted_wildcard;
};

static int compare_anchors(const void *one, const void *other)
{
    return strcmp(((const struct anchor *)one)->name, ((const struct anchor *)other)->name);
}

static bool out_of_memory(struct builder *builder, struct place place)
{
    problems_add(builder->problems, place, "out of memory");
    return false;
}

/* Called when the node is complete, so no alias can lead back into its own anchor. */
static bool define_anchor(struct builder *builder, const yaml_char_t *name, struct node *node)
{
    if (!name)
        return true;
    size_t size = strlen((const char *)name) + 1;
    struct anchor *anchor = malloc(sizeof *anchor + size);
    if (!anchor)
        return out_of_memory(builder, node->place);
    anchor->name = memcpy(anchor + 1, name, size);

    struct anchor **slot = tsearch(anchor, &builder->anchors, compare_anchors);
    if (!slot || *slot != anchor)
        free(anchor);
    if (!slot)
        return out_of_memory(builder, node->place);
    (*slot)->node = node;
    node->holds_anchor = true;
    return true;
}

static void resolve_alias(struct builder *builder, const yaml_char_t *name, struct node *node)
{
    struct anchor wanted = {.name = (const char *)name};
    struct anchor **slot = tfind(&wanted, &builder->anchors, compare_anchors);

    if (!slot) {
        problems_add(builder->problems, node->place,
                     "*%.*s refers to no anchor: define one above with &, or quote the text",
                     EXCERPT(slice_of(wanted.name)));
        return;
    }
    struct node *anchored = (*slot)->node;
    anchored->is_referred_to = true;
    node->kind = anchored->kind;
    node->has_foreign_tag = anchored->has_foreign_tag;
    node->text = anchored->text;
    node->first = anchored->first;
}

static bool next_event(struct builder *builder, yaml_event_t *event)
{
    if (yaml_parser_parse(&builder->parser, event))
        return true;
    builder->met_unquoted_wildcard = syntax_error_is_bad_alias(&builder->parser);
    syntax_error_report(&builder->parser, builder->bytes, builder->problems);
    return false;
}

static bool is_foreign(const yaml_char_t *tag)
{
    return tag && !slice_starts_with(slice_of((const char *)tag), "tag:yaml.org,2002:");
}

static bool fill_scalar(struct builder *builder, const yaml_event_t *event, struct node *node)
{
    bool is_plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    char *text = memcpy(node + 1, event->data.scalar.value, event->data.scalar.length);

    node->text = (struct slice){text, event->data.scalar.length};
    char *start = text + slice_span(node->text, " ");
    if (builder->has_stand_ins && start[0] == STAR_STAND_IN && start[1] == '.') {
        for (char *star = start; star; star = strchr(star, STAR_STAND_IN))
            *star = '*';
        if (is_plain)
            problems_add(builder->problems, node->place, "a wildcard must be quoted in YAML: write \"%.*s\"",
                         EXCERPT(node->text));
    }
    bool is_null =
        node->text.length == 0 || slice_equals(node->text, "~") || slice_equals_nocase(node->text, "null");
    node->kind = is_plain && is_null ? NODE_NULL : NODE_SCALAR;
    node->has_foreign_tag = is_foreign(event->data.scalar.tag);
    return define_anchor(builder, event->data.scalar.anchor, node);
}

static bool build_node(struct builder *builder, const yaml_event_t *event, unsigned depth,
                       struct node **slot);

static bool build_children(struct builder *builder, struct node *parent, unsigned depth)
{
    if (depth > DOCUMENT_DEPTH_MAX) {
        problems_add(builder->problems, parent->place, "more than 64 levels of nesting: flatten the file");
        return false;
    }
    for (struct node **slot = &parent->first;; slot = &(*slot)->next) {
        yaml_event_t event;
        if (!next_event(builder, &event))
            return false;
        if (event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT)
            return true;
        bool built = build_node(builder, &event, depth, slot);
        yaml_event_delete(&event);
        if (!built)
            return false;
        parent->holds_anchor |= (*slot)->holds_anchor;
    }
}

/* The node is put in `slot` first, so a failure further down leaves it in the tree. */
static bool build_node(struct builder *builder, const yaml_event_t *event, unsigned depth, struct node **slot)
{
    struct place place = syntax_error_place(event->start_mark);

    if (++builder->node_count > DOCUMENT_NODES_MAX) {
        problems_add(builder->problems, place, "more than 1,000,000 values: give the policy its own file");
        return false;
    }
    size_t text_size = event->type == YAML_SCALAR_EVENT ? event->data.scalar.length + 1 : 0;
    struct node *node = calloc(1, sizeof *node + text_size);
    if (!node)
        return out_of_memory(builder, place);
    *node = (struct node){.place = place, .text = slice_of(""), .earlier = builder->document->latest};
    *slot = builder->document->latest = node;

    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return fill_scalar(builder, event, node);
    case YAML_SEQUENCE_START_EVENT:
        node->kind = NODE_SEQUENCE;
        node->has_foreign_tag = is_foreign(event->data.sequence_start.tag);
        return build_children(builder, node, depth + 1) &&
               define_anchor(builder, event->data.sequence_start.anchor, node);
    case YAML_MAPPING_START_EVENT:
        node->kind = NODE_MAPPING;
        node->has_foreign_tag = is_foreign(event->data.mapping_start.tag);
        return build_children(builder, node, depth + 1) &&
               define_anchor(builder, event->data.mapping_start.anchor, node);
    default:
        resolve_alias(builder, event->data.alias.anchor, node);
        return true;
    }
}

/* Empty documents, such as a stray "---" makes, are passed over. */
static bool build_root(struct builder *builder, const yaml_event_t *event)
{
    struct node *root = NULL;
    bool built = build_node(builder, event, 0, &root);

    if (!root || root->kind == NODE_NULL)
        return built;
    if (builder->document->root) {
        problems_add(builder->problems, root->place,
                     "a second YAML document starts here: remove the \"---\" above, and join the two");
        return false;
    }
    builder->document->root = root;
    return built;
}

static void build_stream(struct builder *builder)
{
    yaml_event_t event;
    bool goes_on = true;

    while (goes_on && next_event(builder, &event)) {
        bool is_frame = event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT ||
                        event.type == YAML_DOCUMENT_END_EVENT;
        goes_on = event.type != YAML_STREAM_END_EVENT && (is_frame || build_root(builder, &event));
        yaml_event_delete(&event);
    }
}

static void build(struct builder *builder)
{
    if (!yaml_parser_initialize(&builder->parser)) {
        out_of_memory(builder, (struct place){0});
        return;
    }
    yaml_parser_set_input_string(&builder->parser, (const unsigned char *)builder->bytes.data,
                                 builder->bytes.length);
    build_stream(builder);
    yaml_parser_delete(&builder->parser);
    tdestroy(builder->anchors, free);
}

/* A copy in which each "*." that starts a word no longer looks like an alias; NULL if there is none. */
static char *copy_with_stand_ins(struct slice bytes)
{
    char *copy = NULL;

    for (size_t i = 1; i + 1 < bytes.length; i++) {
        if (bytes.data[i] != '*' || bytes.data[i + 1] != '.' || !strchr(" \t\n[,", bytes.data[i - 1]))
            continue;
        if (!copy) {
            copy = malloc(bytes.length);
            if (!copy)
                return NULL;
            memcpy(copy, bytes.data, bytes.length);
        }
        copy[i] = STAR_STAND_IN;
    }
    return copy;
}

void document_parse(struct slice bytes, struct document *document, struct problems *problems)
{
    struct builder first = {.bytes = bytes, .document = document, .problems = problems};

    INVARIANT(problems->count == 0);
    *document = (struct document){0};
    if (bytes.length > DOCUMENT_SIZE_MAX) {
        problems_add(problems, (struct place){0}, "larger than 8 MiB: give the policy its own file");
        return;
    }
    build(&first);

    /*
     * libyaml stops at an unquoted wildcard, the commonest mistake. A second reading finds all of them, and
     * the mistakes that follow. It can only change the messages: the file stays refused.
     */
    char *copy = first.met_unquoted_wildcard ? copy_with_stand_ins(bytes) : NULL;
    if (!copy)
        return;
    struct problem original = problems->kept[0];
    struct builder second = {
        .bytes = {copy, bytes.length}, .document = document, .problems = problems, .has_stand_ins = true};
    problems->count = 0;
    document_free(document);
    build(&second);
    if (problems->count == 0)
        problems_add(problems, original.place, "%s", original.text);
    free(copy);
}

static struct node *add_json_node(struct document *document, enum node_kind kind, struct slice text,
                                  size_t room)
{
    struct node *node = calloc(1, sizeof *node + room);

    if (node) {
        *node = (struct node){.kind = kind, .text = text, .earlier = document->latest};
        document->latest = node;
    }
    return node;
}

static struct node *node_from_json(json_t *value, struct document *document);

static bool add_json_children(json_t *value, struct document *document, struct node **slot)
{
    const char *key;
    json_t *member;

    for (size_t i = 0; i < json_array_size(value); i++, slot = &(*slot)->next) {
        *slot = node_from_json(json_array_get(value, i), document);
        if (!*slot)
            return false;
    }
    json_object_foreach (value, key, member) {
        *slot = add_json_node(document, NODE_SCALAR, slice_of(key), 0);
        if (!*slot || !((*slot)->next = node_from_json(member, document)))
            return false;
        slot = &(*slot)->next->next;
    }
    return true;
}

static struct node *node_from_json(json_t *value, struct document *document)
{
    enum {
        LITERAL_MAX = 32
    };

    if (json_is_null(value))
        return add_json_node(document, NODE_NULL, slice_of(""), 0);
    if (json_is_string(value))
        return add_json_node(document, NODE_SCALAR,
                             (struct slice){json_string_value(value), json_string_length(value)}, 0);
    if (json_is_array(value) || json_is_object(value)) {
        struct node *node =
            add_json_node(document, json_is_array(value) ? NODE_SEQUENCE : NODE_MAPPING, slice_of(""), 0);

        return node && add_json_children(value, document, &node->first) ? node : NULL;
    }
    struct node *node = add_json_node(document, NODE_SCALAR, slice_of(""), LITERAL_MAX + 1);
    size_t length = node ? json_dumpb(value, (char *)(node + 1), LITERAL_MAX, JSON_ENCODE_ANY) : 0;

    if (length == 0 || length > LITERAL_MAX)
        return NULL;
    node->text = (struct slice){(char *)(node + 1), length};
    return node;
}

bool document_from_json(json_t *value, struct document *document)
{
    *document = (struct document){0};
    document->root = node_from_json(value, document);
    return document->root != NULL;
}

void document_free(struct document *document)
{
    while (document->latest) {
        struct node *node = document->latest;
        document->latest = node->earlier;
        free(node);
    }
    *document = (struct document){0};
}
