version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nilerr
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets:
      - std-error-handling
  settings:
    staticcheck:
      # ST1005 is off: errors here are read by shopkeepers and begin with names such as Stripe.
      checks: ["all", "-ST1005"]
formatters:
  enable:
    - gofmt
