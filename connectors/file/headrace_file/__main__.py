from headrace_file import connector

connector.serve()
