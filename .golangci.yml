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
        steps:
          files: ["**/service/controller/resource/**", "!$test"]
          list-mode: lax
          # A new chain's internal/ is refused too until it has a line here.
          allow:
            - github.com/holdfast-operator/holdfast/service/controller/resource/bastion/internal/
            - github.com/holdfast-operator/holdfast/service/controller/resource/cleanup/internal/
            - github.com/holdfast-operator/holdfast/service/controller/resource/credential/internal/
            - github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/internal/
            - github.com/holdfast-operator/holdfast/service/controller/resource/guard/internal/
            - github.com/holdfast-operator/holdfast/service/controller/resource/migration/internal/
            - github.com/holdfast-operator/holdfast/service/controller/resource/orphans/internal/
            - github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/
          deny:
            - pkg: github.com/holdfast-operator/holdfast/service/controller/resource/
              desc: no step imports another; hand facts on in the controller context, and share code in the chain's internal/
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
