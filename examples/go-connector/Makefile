# `make setup` in the repository's root installs this buf. go.mod pins the generators that it runs.
BUF ?= ../../.venv/bin/buf

.PHONY: build clean

build:
	"$(BUF)" generate
	go vet ./...
	go build -o bin/ ./cmd/...

clean:
	rm -rf bin internal/pb
