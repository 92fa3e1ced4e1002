from headrace_debezium import connector

connector.serve()
