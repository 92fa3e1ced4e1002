from headrace_sqlite import connector

connector.serve()
