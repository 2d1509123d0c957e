# opencode. `postern agent --help` says where a changed copy goes.
version: 1
network:
  allow_domains:
    - api.anthropic.com
    - api.openai.com
    - auth.openai.com # these two are for a login by a ChatGPT subscription: choose "headless"
    - chatgpt.com
  secrets: # each is used if its variable is set
    - {name: ANTHROPIC_API_KEY, value: $ANTHROPIC_API_KEY, optional: true, hosts: [api.anthropic.com]}
    - {name: OPENAI_API_KEY, value: $OPENAI_API_KEY, optional: true, hosts: [api.openai.com]}
    - {name: OPENROUTER_API_KEY, value: $OPENROUTER_API_KEY, optional: true, hosts: [openrouter.ai]}
    - {name: OPENCODE_API_KEY, value: $OPENCODE_API_KEY, optional: true, hosts: [opencode.ai]}
environment:
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_MODELS_FETCH: "1"
run:
  command: [opencode]
  presets: ["node:read"] # it installs parts of itself from npm
  tools: true
  home: opencode
  hide: ["**/.env", "**/.env.*"]
