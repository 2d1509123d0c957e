/* The types of keys that hold one value. */
#pragma once

#include "config/key.h"

#define SCHEMA_VARIABLE "{'type': 'string', 'pattern': '^[$].+'}"
#define SCHEMA_TEXT "{'type': ['string', 'null']}"
#define SCHEMA_BOOLEAN \
    "{'anyOf': [{'type': 'boolean'}, {'enum': ['yes', 'no', 'on', 'off']}, " SCHEMA_VARIABLE "]}"
#define SCHEMA_SIZE \
    "{'type': ['integer', 'string'], 'minimum': 1, 'pattern': '^([$].+|[1-9][0-9]* *([kKmMgG]i?)?[bB]?)$'}"

extern const struct key_type type_block;         /* other rows name it as their `block` */
extern const struct key_type type_version;       /* it has no value to keep */
extern const struct key_type type_boolean;       /* bool */
extern const struct key_type type_boolean_alias; /* a second place for a key whose own row describes it */
extern const struct key_type type_word;          /* an enum, in the order of `words` */
extern const struct key_type type_number;        /* uint32_t, from `minimum` to `maximum` */
extern const struct key_type type_seconds;       /* uint32_t */
extern const struct key_type type_size;          /* uint64_t, from `minimum` */
extern const struct key_type type_cpus;          /* uint32_t, in thousandths */
extern const struct key_type type_image;         /* char[POLICY_IMAGE_SIZE] */
extern const struct key_type type_text;          /* const char * */
extern const struct key_type type_path;          /* const char * */
extern const struct key_type type_user;          /* const char * */

/* For a type that has a width. */
uint64_t scalar_get(const struct key *key, const void *value);
void scalar_set(const struct key *key, void *value, uint64_t number);

/* As config_size, for a size that is too small to be meant as bytes below `minimum`. */
void scalar_read_size(struct config *config, const struct config_field *field, uint64_t minimum,
                      uint64_t *size);
