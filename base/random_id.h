/* Names and tokens that nobody can guess. */
#pragma once

struct random_id {
    char text[33]; /* 128 bits, in hexadecimal */
};

struct random_id random_id(void);
