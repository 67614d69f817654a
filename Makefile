TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/env/bin:$(TOOLS)/bin:$(PATH)
export AWS_EC2_METADATA_DISABLED := true
# Everything is built as the image's binary is, so that all targets share one build cache. The race detector needs cgo.
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath)
export CGO_ENABLED := $(if $(RACE),1,0)
# A cache shared between checkouts replays findings under the other checkout's paths, past their exclusions.
export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache

KUBERNETES := 1.34.3
CONDA_PACKAGES := kubernetes-server=$(KUBERNETES) kubernetes-client=$(KUBERNETES) etcd kubernetes-helm moto=5.1 golangci-lint
CONDA_PACKAGES += $(if $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m)),prometheus)
# conda-forge's 1.x builds do not start: their launcher imports a module that is gone. This one cannot share moto's libraries.
CFN_LINT := cfn-lint=0.71.1
CONDA_CREATE := micromamba create --yes --quiet --override-channels --channel conda-forge --prefix
GENERATED := docs/settings.md helm/holdfast/crds helm/holdfast/values.schema.json pkg/apis

# conda-forge's etcd is too old for the API server to answer live lists from memory, as it does in real clusters.
BENCH_ASSETS := $(or $(KUBEBUILDER_ASSETS),$(TOOLS)/bench)

# The commit of version 0.1.0, which make compat and make bench compare this tree with. See docs/compatibility.md.
BASELINE_COMMIT := 80cf5b4d848d5f5621a78074ce8dc72b24737e6a
BASELINE := $(TOOLS)/baseline-$(BASELINE_COMMIT)

# Guards are tried on this controller, built from its Go module.
CLUSTER_API_MODULE := sigs.k8s.io/cluster-api@v1.13.6
CLUSTER_API := $(TOOLS)/$(notdir $(CLUSTER_API_MODULE))

# RACE=1 builds the tests and the binary that they run with the race detector.
FLAGS := -ldflags='-s -w' $(if $(RACE),-race)
BINARY := bin/holdfast$(if $(RACE),-race)
# The tests run a binary, whose changes the test cache cannot see. Each package starts its own API server.
GO_TEST := E2E_BINARY=$(CURDIR)/$(BINARY) go test $(FLAGS) -vet=off -count=1 -timeout=60m -p=2 -parallel=4

# Modules of their own, which ./... does not reach.
MODULES := integration/image docs/example
in_modules = for module in $(MODULES); do (cd $$module && $(1)) || exit 1; done

PLATFORMS := linux/amd64,linux/arm64
IMAGE := bin/image
# The tag that the chart asks for by default.
IMAGE_TAG = $(shell awk -F '[": ]+' '$$1 == "appVersion" {print $$2}' helm/holdfast/Chart.yaml)

.PHONY: help build image tools demo playground test test-quick conformance compat faults bench lint generate check-generated clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/holdfast
	go build $(FLAGS) -o $(BINARY) .

image: ## Build the container image as an OCI layout in bin/image (PLATFORMS=linux/amd64 for one)
	go run -C integration/image . -source $(CURDIR) -platforms '$(PLATFORMS)' -tag '$(IMAGE_TAG)' -output '$(abspath $(IMAGE))'

demo: tools build ## Build and tear down with every chain, against simulated clouds
	@go build $(FLAGS) -o bin/demo ./integration/demo
	@E2E_BINARY=$(BINARY) bin/demo $(ARGS)

playground: tools build ## Keep the demo's set-up running, to try kubectl on it
	@go build $(FLAGS) -o bin/demo ./integration/demo
	@E2E_BINARY=$(BINARY) exec bin/demo -playground

test: tools build ## Run the tests (RACE=1 adds the race detector)
	$(GO_TEST) ./...
	$(call in_modules,$(GO_TEST) ./...)

test-quick: ## Run the tests that need no API server
	go test $(FLAGS) -vet=off -short $$(go list ./... | grep -Ev '/integration/(e2e|faults|compat)')
	$(call in_modules,go test $(FLAGS) -vet=off -short ./...)

conformance: tools build $(CLUSTER_API)/cluster-api ## Run the end-to-end tests on upstream CRDs, samples, charts and controllers (UPSTREAM=DIR)
	@test -d "$(UPSTREAM)/upstream-crds" || { echo "Set UPSTREAM to a folder with upstream-crds/ and samples/; see docs/testing.md" >&2; exit 1; }
	UPSTREAM=$(abspath $(UPSTREAM)) $(GO_TEST) $(addprefix ./integration/e2e/,tccp bastion migration cleanup)
	UPSTREAM=$(abspath $(UPSTREAM)) $(GO_TEST) -run TestGardenersOwnChart ./integration/e2e/gardenlet
	CLUSTER_API=$(CLUSTER_API) $(GO_TEST) -run TestClusterAPI ./integration/e2e/guard

$(CLUSTER_API)/cluster-api:
	GOBIN=$(CLUSTER_API) go install -ldflags='-s -w' $(CLUSTER_API_MODULE)
	ln -sfn "$$(go env GOMODCACHE)/$(CLUSTER_API_MODULE)/config/crd/bases" $(CLUSTER_API)/crds

compat: tools build $(BASELINE)/bin/holdfast ## Check that what worked with version 0.1.0 still works, upgrade and rollback included
	COMPAT_BASELINE=$(BASELINE) $(GO_TEST) -parallel=2 ./integration/compat $(ARGS)
	COMPAT_BASELINE=$(BASELINE) $(GO_TEST) -run TestTheBaselineFails ./integration/faults

$(BASELINE)/bin/holdfast:
	@git cat-file -e '$(BASELINE_COMMIT)^{commit}' 2>/dev/null || { echo "This target builds commit $(BASELINE_COMMIT), which this checkout lacks. It needs a git clone with the whole history: in a shallow one, run git fetch --unshallow" >&2; exit 1; }
	mkdir -p $(BASELINE)
	git archive --output=$(BASELINE).tar $(BASELINE_COMMIT) && tar -xf $(BASELINE).tar -C $(BASELINE) && rm $(BASELINE).tar
	cd $(BASELINE) && go build $(FLAGS) -buildvcs=false -o $@ .

faults: tools build ## Run the whole fault matrix (ARGS='-sample 3' for a part)
	$(GO_TEST) -timeout=0 -v ./integration/faults -args -all $(ARGS)

bench: tools build $(TOOLS)/bench/etcd $(BASELINE)/bin/holdfast ## Compare teardown speed with hand-written loops and operatorkit
	cd integration/bench/operatorkit && go build $(FLAGS) -o $(CURDIR)/bin/bench-operatorkit .
	go build $(FLAGS) -o bin/bench ./integration/bench
	KUBEBUILDER_ASSETS=$(BENCH_ASSETS) E2E_BINARY=$(BINARY) bin/bench -baseline $(BASELINE) $(ARGS)

$(TOOLS)/bench/etcd: integration/bench/etcd/go.mod
	cd integration/bench/etcd && go build -ldflags='-s -w' -o $@ go.etcd.io/etcd/server/v3

lint: tools ## Run go vet and golangci-lint
	go vet ./...
	golangci-lint run
	$(call in_modules,go vet ./... && golangci-lint run)
	cd integration/bench/operatorkit && go vet ./... && golangci-lint run

generate: $(TOOLS)/bin/controller-gen ## Regenerate the CRDs, deep copies, chart schema and settings page
	controller-gen object paths=./pkg/apis/...
	controller-gen crd paths=./pkg/apis/holdfast/... output:crd:dir=helm/holdfast/crds
	go run ./flag/generate

check-generated: generate ## Fail if generated files or go.mod differ from what is committed
	go mod tidy -diff
	$(call in_modules,go mod tidy -diff)
	@test -z "$$(git status --porcelain -- $(GENERATED))" || { git status --short -- $(GENERATED); echo "Run make generate and commit the result" >&2; exit 1; }

tools: $(TOOLS)/installed ## Install kube-apiserver and the other test programs into .tools/

$(TOOLS)/installed:
ifneq ($(shell command -v micromamba),)
	$(CONDA_CREATE) $(TOOLS)/env $(CONDA_PACKAGES)
	$(CONDA_CREATE) $(TOOLS)/cfn-lint $(CFN_LINT)
else
	@echo "No micromamba: tests that need the garbage collector, moto, cfn-lint or Prometheus will skip."
	command -v helm || GOBIN=$(TOOLS)/bin go install helm.sh/helm/v4/cmd/helm@v4.3.2
ifeq ($(KUBEBUILDER_ASSETS),)
	GOBIN=$(TOOLS)/bin go install sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3
	assets="$$($(TOOLS)/bin/setup-envtest use $(basename $(KUBERNETES)).x -p path)" && cp -f "$$assets"/* $(TOOLS)/bin/
endif
endif
	mkdir -p $(TOOLS) && touch $@

$(TOOLS)/bin/controller-gen:
	GOBIN=$(TOOLS)/bin go install sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0

clean: ## Remove built binaries and installed programs
	rm -rf bin $(TOOLS)
