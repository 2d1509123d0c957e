# Claude Code. `postern agent --help` says where a changed copy goes.
version: 1
network:
  allow_domains:
    - api.anthropic.com
    - platform.claude.com # a login by subscription, and its renewal
  deny_domains: &telemetry
    - downloads.claude.ai
    - statsig.anthropic.com
    - "*.datadoghq.com"
  secrets:
    - name: ANTHROPIC_API_KEY
      value: $ANTHROPIC_API_KEY
      optional: true
      hosts: [api.anthropic.com]
      placeholder: sk-ant-api03-kept-outside-the-sandbox # Claude Code asks anew about each key that it sees
    - name: CLAUDE_CODE_OAUTH_TOKEN # from `claude setup-token`
      value: $CLAUDE_CODE_OAUTH_TOKEN
      optional: true
      hosts: [api.anthropic.com]
environment:
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
  DISABLE_AUTOUPDATER: "1"
  DISABLE_INSTALLATION_CHECKS: "1"
run:
  # Its own sandbox needs namespaces, which it cannot make in this one.
  command: [claude, --settings, '{"sandbox": {"enabled": false}}']
  tools: true
  home: claude
  hide: ["**/.env", "**/.env.*"]
  quiet: *telemetry
