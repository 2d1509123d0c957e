/* Asks the person at the terminal about each undecided request. */
#pragma once

#include "approval/client/gateway_endpoint.h"

struct watch_plan {
    const struct gateway_endpoint *gateway;
    const char *route; /* lists the requests */
    bool is_a_menu;    /* over a command's screen, so it ends once the last request is answered */
    const char *page;  /* a menu's link to the gateway */
};

/* Returns when the person quits, with the last character that they typed. */
char watch_run(struct watch_plan plan);
