version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
  settings:
    depguard:
      rules:
        importable:
          files: ["**/pkg/**"]
          deny:
            - pkg: github.com/holdfast-operator/holdfast/service
              desc: other operators import pkg/
        product:
          files: ["!**/integration/**", "!$test"]
          deny:
            - pkg: github.com/holdfast-operator/holdfast/integration
              desc: the test bed is not part of the product
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # The SDK is deprecated as a whole; docs/tccp.md says why it stays.
      - linters: [staticcheck]
        text: 'SA1019: .*aws-sdk-go is deprecated'
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/holdfast-operator/holdfast]
