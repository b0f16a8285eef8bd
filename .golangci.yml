version: "2"
run:
  allow-parallel-runners: true
  build-tags: [spark]
linters:
  default: standard
  enable: [errorlint, forbidigo, misspell, nolintlint, unconvert, wastedassign]
  settings:
    forbidigo:
      forbid:
        - pattern: '^[tbf]\.Skip(f|Now)?$'
          msg: use testkit.Skip, which fails in CI
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: internal/testkit/testkit.go
        linters: [forbidigo]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
