version: v2
inputs:
  - directory: ../../proto
    # go-plugin brings its own copy of these services.
    exclude_paths: [../../proto/plugin]
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: example.com/go-connector/internal/pb
plugins:
  - local: [go, tool, protoc-gen-go]
    out: internal/pb
    opt: paths=source_relative
  - local: [go, tool, protoc-gen-go-grpc]
    out: internal/pb
    opt: paths=source_relative
