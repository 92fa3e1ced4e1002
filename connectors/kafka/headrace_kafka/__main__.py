from headrace_kafka import connector

connector.serve()
