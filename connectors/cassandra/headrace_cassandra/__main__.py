from headrace_cassandra import connector

connector.serve()
