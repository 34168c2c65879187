SHELL   := bash
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/slipway/slipway/internal/platform/version.Version=$(VERSION)
BUILD   := go build -ldflags '$(LDFLAGS)'
DIR     ?= .dev
SEED    ?= 1
OPERATIONS ?= 200
RUNS    ?= 3
ONLY    ?= .
FUZZTIME ?= 1m
DIST    ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
TOOL    := go tool -modfile=dev/tools/source/go.mod
DEV     := bin/slipway-dev --dir $(DIR)

# Every binary is static. One setting for all commands also lets them share Go's build cache.
export CGO_ENABLED := 0

.PHONY: help demo dev down build binaries programs binaries-and-programs terraform dist linux test test-short test-long test-one compat release-files chaos bench fuzz histories screenshot lint generate

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile

demo: binaries-and-programs ## Start the stack, and build a cluster on two test hosts; without root, or with SIMULATED=1, on simulated ones
	@$(DEV) demo $(if $(SIMULATED),--simulated) $(if $(GITEA),--gitea)

dev: export NO_HOSTS := $(filter-out 0,$(shell id -u))
dev: binaries-and-programs ## Start the stack; ADVERTISE=IP lets your own machines join, GITEA=1 adds Gitea
	@$(DEV) up $(if $(ADVERTISE),--advertise $(ADVERTISE)) $(if $(GITEA),--gitea)

down: linux ## Remove the stack, its hosts and its data
	@for dir in $(if $(filter .dev,$(DIR)),.dev .test/*,$(DIR)); do \
		test ! -f $$dir/stack.json || { $(BUILD) -o bin/slipway-dev ./dev && bin/slipway-dev --dir $$dir down; } || exit; \
	done

build: binaries ## Build the binaries into bin/, the agent for both architectures
	GOARCH=amd64 $(BUILD) -o bin/slipway-agent-linux-amd64 ./hosts/agent
	GOARCH=arm64 $(BUILD) -o bin/slipway-agent-linux-arm64 ./hosts/agent

binaries: linux
	@GOGC=400 LDFLAGS='$(LDFLAGS)' dev/build.sh

# The fetcher is built first, or two builds would compile the same packages at once. It then downloads beside the build.
binaries-and-programs: linux
	@echo 'Downloading Go modules, and building the program that fetches PostgreSQL, Temporal and Kubernetes'
	@go list -deps ./... >/dev/null 2>&1 & \
		GOGC=400 $(BUILD) -o bin/.built/ ./dev/fetch 2> >(grep -v '^go: downloading' >&2) && wait
	@$(MAKE) --no-print-directory -j2 binaries programs

programs:
	@bin/.built/fetch $(if $(SIMULATED)$(NO_HOSTS),--no-hosts)

terraform: ## Build the Terraform provider into bin/
	@go -C terraform build -ldflags '-s -w -X main.version=$(VERSION)' -o ../bin/terraform-provider-slipway .

dist: ## Build archives and their checksums into dist/; PLATFORMS=linux/amd64 builds fewer
	@VERSION=$(VERSION) LDFLAGS='$(LDFLAGS)' deploy/dist.sh $(DIST) $(PLATFORMS)

linux:
	@test "$$(uname)" = Linux || { echo 'The stack and the tests need Linux.' >&2; exit 1; }
	@command -v go >/dev/null || { echo 'Install Go 1.26 or later first.' >&2; exit 1; }

# The tests beside the code start only the parts that they talk to, and run two packages at once.
# Each package of e2e has a whole stack, so those run one after another.
PACKAGES = $$(go list ./... | grep -v /e2e)

test-short: ## Run the tests that need no server
	go test -vet=off -short $(PACKAGES)
	go -C terraform test -vet=off ./...

test: binaries ## Run all tests but the long ones, on stacks of their own
	@bin/slipway-dev prepare
	go test -vet=off -p 2 -parallel 4 -count=1 -timeout 20m $(PACKAGES)
	go -C terraform test -vet=off ./...
	go test -vet=off -p 1 -parallel 4 -count=1 -timeout 40m ./e2e/bench ./e2e/compat ./e2e/simulated ./e2e

test-long: binaries compat ## Run the scenarios that are too long for make test
	go test -vet=off -count=1 -timeout 1h ./e2e/chaos
	go test -vet=off -tags long -p 1 -parallel 8 -count=1 -timeout 2h -v ./e2e/simulated ./e2e -run TestLong

test-one: binaries ## Run the end-to-end test TEST=NAME on the stack that is up, after restarting Slipway from this checkout
	@test -f $(DIR)/stack.json || { echo 'No stack is up in $(DIR). Run make dev first.' >&2; exit 1; }
	@file=$$(grep -l '^func $(TEST)(' e2e/*_test.go e2e/simulated/*_test.go) || \
		{ echo 'There is no test "$(TEST)". TEST must be one of these:'; \
		grep -ho '^func Test\w*' e2e/*_test.go e2e/simulated/*_test.go | cut -c 6- | grep -v TestMain | sort; exit 1; } >&2; \
		if [[ $$file == */simulated/* ]]; then release=5s health=1h; else release=20s health=20s; fi; \
		SLIPWAY_DEADLINES_RELEASE=$$release SLIPWAY_WORKER_HEALTH_INTERVAL=$$health $(DEV) up >/dev/null && \
		SLIPWAY_TEST_STACK=$(abspath $(DIR)) go test -vet=off -tags long -count=1 -timeout 1h -v "./$${file%/*}" -run '^$(TEST)$$'

compat: binaries ## Check that nothing of a release breaks, also in an upgrade of a running installation
	@bin/slipway-dev prepare
	go test -vet=off -tags long -count=1 -timeout 1h -v ./e2e/compat

release-files: binaries ## Record what the checked-out commit offers and stores, for make compat to hold later ones to
	go test -vet=off -tags long -count=1 -timeout 1h ./e2e/compat -run 'TestPublicSurfaces|TestAnUpgrade' -record $$(git rev-parse --short=7 HEAD)

chaos: binaries ## Run random operations while the stack is killed and frozen; OPERATIONS=N and SEED=N vary that
	go test -vet=off -count=1 -timeout 4h -v ./e2e/chaos -postgres -operations $(OPERATIONS) -seed $(SEED)
	go test -vet=off -tags long -count=1 -timeout 1h -v ./e2e -run TestLongChaosOnRealHosts -seed $(SEED)

bench: binaries ## Measure, print a table, and write .dev/bench.json; ONLY=Create and RUNS=1 do less
	go test -vet=off -timeout 6h ./e2e/bench -run '^$$' -bench '$(ONLY)' -benchtime 1x -runs $(RUNS) -results $(CURDIR)/.dev/bench.json

fuzz: ## Fuzz each parser for a minute
	@grep -rHo --include='*_test.go' '^func Fuzz\w*' . | while IFS=': ' read -r file _ name; do \
		go test -vet=off -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) "$$(dirname $$file)" || exit; \
	done

histories: binaries ## Record missing workflow histories for the replay tests
	go test -vet=off -tags long -parallel 3 -count=1 -timeout 60m ./e2e/simulated -record $(CURDIR)/workflows/testdata

screenshot: binaries-and-programs ## Take the README's picture of the console again, on a stack of its own
	@trap 'bin/slipway-dev --dir .test/screenshot down' EXIT; bin/slipway-dev --dir .test/screenshot up >/dev/null && \
		dev/screenshot.sh $(CURDIR)/.test/screenshot $(CURDIR)/docs/images/console.png

lint: binaries ## Run go vet, golangci-lint and workflowcheck
	for module in . terraform dev/tools/capi/noignition/*; do (cd $$module && go vet -tags long ./... && "$$($(CURDIR)/bin/slipway-dev tool golangci-lint)" run) || exit; done
	$(TOOL) workflowcheck -test=false ./workflows

generate: ## Write the generated code, manifests and reference again
	$(TOOL) templ generate -log-level warn -path internal/server/console
	$(TOOL) controller-gen object crd paths=./hosts/api output:crd:dir=deploy/provider/crds
	$(TOOL) controller-gen object crd paths=./dev/simulator/api output:crd:dir=dev/simulator/crds
	go test -vet=off ./internal/model/cluster ./internal/platform/config ./starter/internal/cli -run TestReference -update
