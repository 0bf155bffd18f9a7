version: "2"
linters:
  default: standard
  enable:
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
      # SA5008 is off: it does not know the embed option of JSON v2's tags.
      checks: ["all", "-ST1005", "-SA5008"]
formatters:
  enable:
    - gofmt
