from headrace_http import connector

connector.serve()
