from headrace_generator import connector

connector.serve()
