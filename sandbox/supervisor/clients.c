#include "sandbox/supervisor/clients.h"

bool clients_notify_some(struct supervisor *supervisor, enum clients_kind kind, enum control_type type,
                         const char *text)
{
    bool has_any = false;

    for (struct link *link = supervisor->clients.next; link != &supervisor->clients; link = link->next) {
        const struct client *client = CONTAINER_OF(link, struct client, link);

        if (client->command && client->has_terminal == (kind == CLIENTS_WITH_A_TERMINAL)) {
            control_send(client->fd, type, json_pack("{ss}", "text", text), -1);
            has_any = true;
        }
    }
    return has_any;
}

void clients_notify(struct supervisor *supervisor, enum control_type type, const char *text)
{
    clients_notify_some(supervisor, CLIENTS_WITH_A_TERMINAL, type, text);
    clients_notify_some(supervisor, CLIENTS_WITHOUT_ONE, type, text);
}
