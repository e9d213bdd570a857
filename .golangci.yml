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
      # The machinery of training is deprecated for other programs, not for Roost's own trainer.
      - path: ^trainer/
        linters: [staticcheck]
        text: 'SA1019: .*only exposes the machinery of (training|calibration)'
formatters:
  enable: [gofmt]
