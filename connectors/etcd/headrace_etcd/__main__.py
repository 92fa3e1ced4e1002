from headrace_etcd import connector

connector.serve()
