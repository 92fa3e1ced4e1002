from headrace_postgres import connector

connector.serve()
