# Codex. `postern agent --help` says where a changed copy goes.
version: 1
network:
  allow_domains:
    - api.openai.com
    - auth.openai.com # these two are for a login by subscription: choose "Sign in with Device Code"
    - chatgpt.com
  deny_domains: [ab.chatgpt.com]
  requests:
    - host: raw.githubusercontent.com
      deny: [GET /openai/codex/main/announcement_tip.toml] # it fetches this at each start
      otherwise: ask
  secrets:
    - name: OPENAI_API_KEY
      value: $OPENAI_API_KEY
      optional: true
      hosts: [api.openai.com]
      placeholder: sk-kept-outside-the-sandbox # Codex stores it in its home
run:
  command:
    - sh
    - -c
    - | # Codex takes a key only by a login.
      [ -z "$OPENAI_API_KEY" ] || [ -e ~/.codex/auth.json ] || echo "$OPENAI_API_KEY" | "$0" login --with-api-key 2>/dev/null
      exec "$0" "$@"
    - codex
    - --config=sandbox_mode=danger-full-access # its own sandbox needs namespaces, which it cannot make in this one
    - --config=check_for_update_on_startup=false
    - --config=analytics.enabled=false
    - --config=features.plugins=false # it would clone their list from GitHub at each start
  tools: true
  home: codex
  hide: ["**/.env", "**/.env.*"]
  quiet: [ab.chatgpt.com, GET /openai/codex/main/announcement_tip.toml]
