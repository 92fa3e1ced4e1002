from headrace_log import connector

connector.serve()
