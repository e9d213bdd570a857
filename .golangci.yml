version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, revive, unconvert, unparam]
  settings:
    misspell:
      mode: restricted
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: error-strings
        - name: indent-error-flow
        - name: receiver-naming
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
    rules:
      # Roost's machinery is deprecated for other programs, not for Roost itself.
      - linters: [staticcheck]
        text: 'SA1019: .*(only exposes the machinery|serves Roost.s own|serves the replay|Which jobs a decision weighs)'
formatters:
  enable: [gofmt]
