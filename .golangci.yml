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
      # A struct tag cannot be broken, and a test's table or a server's wire format reads best a case a line.
      - linters: [lll]
        source: '`toml:"'
      - linters: [lll]
        path: (_test\.go|^fixtures/engine/(encoder|routes)\.go|^scripts/benchmark/(events|peers|replay)\.go)$
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
