version: "2"

linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - modernize
    - revive
    - unconvert
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: example.*_test\.go
        text: exitAfterDefer

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
