# Gemini CLI. `postern agent --help` says where a changed copy goes.
version: 1
network:
  allow_domains:
    - generativelanguage.googleapis.com
    - cloudcode-pa.googleapis.com # these two are for a login by subscription
    - oauth2.googleapis.com
  deny_domains: &telemetry
    - play.googleapis.com
  requests:
    - {host: www.googleapis.com, allow: [GET /oauth2/v2/userinfo], otherwise: ask} # and this
  secrets:
    - name: GEMINI_API_KEY
      value: $GEMINI_API_KEY
      optional: true
      hosts: [generativelanguage.googleapis.com]
      placeholder: AIza-kept-outside-the-sandbox # Gemini CLI stores it in its home
environment:
  GEMINI_SANDBOX: "false" # its own sandbox needs Docker
  GIT_CONFIG_PARAMETERS: "'include.path=/.postern-files/gitcredentials'" # or git could not use a secret
  NO_BROWSER: "true" # so a login shows a link, and takes a code
run:
  command:
    - sh
    - -c
    - | # Only its settings can turn off the check for updates. And it hides your name from git.
      [ -e ~/.gitconfig ] || printf '[include]\n\tpath = /.postern-files/gitconfig\n' >~/.gitconfig
      mkdir -p ~/.gemini
      [ -e ~/.gemini/settings.json ] || echo '{"general": {"enableAutoUpdateNotification": false}}' >~/.gemini/settings.json
      exec "$0" "$@"
    - gemini
  tools: true
  home: gemini
  hide: ["**/.env", "**/.env.*"]
  quiet: *telemetry
