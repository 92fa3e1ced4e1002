version: v2
modules:
  - path: proto
  - path: connectors/etcd/proto
lint:
  use:
    - STANDARD
    - COMMENT_MESSAGE
    - COMMENT_RPC
    - COMMENT_SERVICE
    - COMMENT_ENUM
  # Conduit, go-plugin and etcd fix these names, and the wire depends on them.
  ignore_only:
    SERVICE_SUFFIX: [proto/connector, proto/plugin, connectors/etcd/proto/etcdserverpb]
    RPC_REQUEST_STANDARD_NAME: [proto/connector, proto/plugin]
    RPC_RESPONSE_STANDARD_NAME: [proto/connector, proto/plugin]
    RPC_REQUEST_RESPONSE_UNIQUE: [proto/plugin]
    PACKAGE_VERSION_SUFFIX: [proto/plugin, connectors/etcd/proto/etcdserverpb]
    COMMENT_MESSAGE: [proto/connector] # requests and responses are described on their RPC
