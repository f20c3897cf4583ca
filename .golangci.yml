version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - zerologlint
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down the table in docs/architecture.md, and never up.
    depguard:
      rules:
        signing:
          list-mode: strict
          files: ["**/signing/*.go", "!$test"]
          allow: [$gostd]
        root-and-egress:
          files: ["${base-path}/*.go", "**/egress/*.go", "!$test"]
          deny:
            - pkg: github.com/jobhook/jobhook
              desc: this package knows no other package of ours
        registry:
          list-mode: strict
          files: ["**/registry/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/google/uuid
            - github.com/redis/go-redis
            - golang.org/x
            - github.com/jobhook/jobhook$
            - github.com/jobhook/jobhook/egress
            - github.com/jobhook/jobhook/signing
            - github.com/jobhook/jobhook/internal/keyspace
        delivery:
          list-mode: strict
          files: ["**/delivery/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/google/uuid
            - github.com/redis/go-redis
            - github.com/rs/zerolog
            - github.com/jobhook/jobhook$
            - github.com/jobhook/jobhook/egress
            - github.com/jobhook/jobhook/registry
            - github.com/jobhook/jobhook/signing
            - github.com/jobhook/jobhook/internal/buildinfo
            - github.com/jobhook/jobhook/internal/keyspace
            - github.com/jobhook/jobhook/internal/printable
        parts:
          files:
            - "**/internal/access/*.go"
            - "**/internal/health/*.go"
            - "**/internal/history/*.go"
            - "**/internal/keyspace/*.go"
            - "**/internal/queue/*.go"
            - "!$test"
          deny:
            - pkg: github.com/jobhook/jobhook/tasks
              desc: tasks is built from the parts
        below-the-front-ends:
          files:
            - "**/tasks/*.go"
            - "**/internal/access/*.go"
            - "**/internal/health/*.go"
            - "**/internal/history/*.go"
            - "**/internal/keyspace/*.go"
            - "**/internal/queue/*.go"
            - "!$test"
          deny:
            - pkg: github.com/jobhook/jobhook/internal/api$
              desc: a front end
            - pkg: github.com/jobhook/jobhook/internal/cli
              desc: a front end
            - pkg: github.com/jobhook/jobhook/internal/dashboard
              desc: a front end
            - pkg: github.com/jobhook/jobhook/internal/metrics
              desc: a front end
            - pkg: github.com/jobhook/jobhook/internal/ops
              desc: ops is built on tasks
            - pkg: github.com/jobhook/jobhook/internal/portal
              desc: a front end
        commands-only:
          files: ["**/internal/**/*.go", "!**/internal/cli/*.go", "!$test"]
          deny:
            - pkg: github.com/jobhook/jobhook/internal/cli
              desc: it is for the commands
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/jobhook/jobhook]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-parallel-runners: true
  build-tags: [faults]
