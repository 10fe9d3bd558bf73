version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - lll
    - misspell
    - unconvert
  settings:
    lll:
      line-length: 120
  exclusions:
    rules:
      # A struct tag cannot be broken, and a test's table reads best a case a line.
      - linters: [lll]
        source: '`toml:"'
      - linters: [lll]
        path: _test\.go$
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
