#include "sandbox/supervisor/clients.h"

void clients_notify(struct supervisor *supervisor, enum control_type type, const char *text)
{
    for (struct link *link = supervisor->clients.next; link != &supervisor->clients; link = link->next) {
        const struct client *client = CONTAINER_OF(link, struct client, link);

        if (client->command)
            control_send(client->fd, type, json_pack("{ss}", "text", text), -1);
    }
}
